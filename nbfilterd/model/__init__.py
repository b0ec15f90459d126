"""A model in memory: token counts and SVM weights, and how a lesson changes them. Pure."""
