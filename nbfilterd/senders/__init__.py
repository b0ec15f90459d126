"""Who sent a message, and what that counts for. No store; and no network, but in `verification`."""
