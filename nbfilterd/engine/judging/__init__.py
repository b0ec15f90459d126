"""The one way from a message and its envelope to a verdict."""
