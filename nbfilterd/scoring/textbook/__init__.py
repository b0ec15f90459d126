"""The textbook naive Bayes scorers, for comparison and for teaching."""
