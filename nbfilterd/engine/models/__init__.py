"""Loading models from the store, following their logs, and working them out from their lessons."""
