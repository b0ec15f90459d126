"""Work on the store as a whole: undo, expiry, checks, rebuilds and restores."""
