"""What every layer shares: the domain's values, the log, metrics and small helpers."""
