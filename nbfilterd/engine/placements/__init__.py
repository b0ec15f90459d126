"""From what watchers see in folders to lessons."""

from nbfilterd.store.marks import AccountState, Activity
from nbfilterd.store.placements import Key, Keywords

__all__ = ["AccountState", "Activity", "Key", "Keywords"]
