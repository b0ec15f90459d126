"""One daemon with every door open. The shared model is untrained, and only "ada" has lessons."""

from functools import partial
from types import SimpleNamespace

import pytest

from tests.support.daemon import Site
from tests.support.recipes import USUAL_PORTS, dovecot_with_recipe, recipe
from tests.support.servers import free_ports

CONFIG = """
users = {{ default_domain = "example.test", share = false }}
milter = {{ listen = "127.0.0.1:{milter}" }}
lmtp = {{ listen = "127.0.0.1:{lmtp}", deliver = "lmtp:unix:{dovecot}/run/lmtp" }}
smtp = {{ listen = "127.0.0.1:{smtp}", deliver = "smtp:127.0.0.1:{back}" }}
spamd = {{ listen = "127.0.0.1:{spamd}" }}
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory, dovecot_version):
    ports = dict(zip(USUAL_PORTS, free_ports(len(USUAL_PORTS)), strict=True))
    with dovecot_with_recipe(dovecot_version) as imap:
        site = Site(tmp_path_factory.mktemp("site"), CONFIG.format(dovecot=imap.home, **ports)).train("ada")
        with site.serving() as daemon:
            yield SimpleNamespace(dovecot=imap, daemon=daemon, ports=ports, recipe=partial(recipe, **ports))
