"""Keep the site's ham cutoff in step with its lessons. Like a model, it follows from them alone."""

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED
from nbfilterd.config.scoring import DEFAULT_CUTOFFS
from nbfilterd.scoring import calibration
from nbfilterd.store import lessons, preferences


def calibrate(connection: Connection) -> None:
    """After the shared model has changed, in the same transaction."""
    cutoff = calibration.ham_cutoff(lessons.close_calls(connection, calibration.BAND, calibration.SAMPLE))
    value = None if cutoff == DEFAULT_CUTOFFS["combined"].ham else str(cutoff)
    if value != preferences.PREFERENCES.read(connection, [preferences.HAM_CUTOFF]).get(preferences.HAM_CUTOFF, {}).get(
        SHARED
    ):
        preferences.put(connection, SHARED, preferences.HAM_CUTOFF, value)
