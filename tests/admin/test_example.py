"""config/config.toml."""

import re

import pytest

from nbfilterd.admin.places import SHIPPED
from nbfilterd.config import Config, load_config

EXAMPLE = SHIPPED / "config/config.toml"


def test_as_shipped_it_is_the_defaults():
    assert load_config(EXAMPLE) == Config()


@pytest.mark.parametrize("alternative", ["maildir", "imap_master"])
def test_it_loads_with_every_key_switched_on_and_shows_every_table(tmp_path, alternative):
    path = tmp_path / "config.toml"
    path.write_text(re.sub(rf"(?s)\n\[{alternative}]\n.*?\n\n", "\n", re.sub(r"(?m)^# ", "", EXAMPLE.read_text())))
    config, defaults = load_config(path), Config()
    unshown = [table for table in Config.__struct_fields__ if getattr(config, table) == getattr(defaults, table)]
    assert unshown == [alternative]
