"""From what watchers see in folders to lessons."""
