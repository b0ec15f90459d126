"""The Maildir format: its layouts and folder names, and reading and writing its files."""
