import shutil
from contextlib import closing

import pytest

from tests.support.daemon import Site
from tests.support.dovecot import dovecot
from tests.support.mailbox import Mailbox


@pytest.fixture(scope="session")
def server(dovecot_version):
    with dovecot(version=dovecot_version) as running:
        yield running


@pytest.fixture(scope="session")
def trained_store(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("trained")).train().db


@pytest.fixture
def trained(site, trained_store):
    shutil.copy(trained_store, site.db)
    return site


@pytest.fixture
def new_box(server, trained):
    """An account that the filter has not seen yet."""
    with closing(Mailbox(server, trained)) as box:
        box.configure()
        yield box


@pytest.fixture
def box(new_box):
    new_box.sort()
    return new_box
