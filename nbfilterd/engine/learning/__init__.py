"""From a labelled message to a stored lesson."""
