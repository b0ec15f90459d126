"""Users' mailboxes: what each folder is for, and the Maildir format."""
