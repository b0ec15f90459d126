"""How the daemon's processes start, talk to each other, and are watched. Nothing here knows of mail."""
