"""The longer suite, which `make test-mail-servers` runs: real mail through Exim, Sendmail and Cyrus."""

import pytest

from tests.recipes.conftest import host

__all__ = ["host"]


@pytest.fixture(scope="session")
def dovecot_version():
    """The one beside them, whose socket they can reach."""
    return "2.4"
