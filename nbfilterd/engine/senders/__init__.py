"""Keep what is known of senders: allow and block rules, correspondents and reputation."""
