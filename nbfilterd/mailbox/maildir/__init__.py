"""The Maildir++ format: its folder names, and reading and writing its files."""
