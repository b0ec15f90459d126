"""Where mail went: the record of deliveries, where each copy lies now, and moving it on request."""

from nbfilterd.store.deliveries import Fate
from nbfilterd.store.stays import Mover

__all__ = ["Fate", "Mover"]
