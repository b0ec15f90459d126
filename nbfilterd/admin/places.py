"""Where an installation's files belong, and where the recipes and units that we ship are."""

import os
from pathlib import Path

from nbfilterd.common.paths import user_path

UNIT = "nbfilterd.service"
BACKUP_UNIT = "nbfilterd-backup.service"
SERVICE_GROUP = "nbfilterd"
SERVICE_RUNTIME = Path("/run/nbfilterd")
SYSTEM_UNITS = Path("/etc/systemd/system")
PACKAGED_UNITS = Path("/usr/lib/systemd/system")

# A wheel carries the top-level config/ and systemd/ folders inside this package.
_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE if (_PACKAGE / "systemd").is_dir() else _PACKAGE.parents[1]


def user_config() -> Path:
    """The one that the user unit reads."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or user_path("~/.config")) / "nbfilterd/config.toml"
