"""Watch every user of a Dovecot through its master user, a few connections at a time. It never sorts."""
