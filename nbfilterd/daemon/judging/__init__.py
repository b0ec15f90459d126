"""Judging on an event loop, so that neither the store nor a costly message holds up other mail."""
