import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.daemon import Site
from tests.support.dovecot import SYSTEMS
from tests.support.postgresql import postgresql

collect_ignore = ["mail_servers"]  # unless named, as by `make test-mail-servers`

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name in ("NBFILTERD_CONFIG", "NBFILTERD_DB"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")


@pytest.fixture(scope="session", params=SYSTEMS)
def dovecot_version(request):
    return request.param


@pytest.fixture(scope="session")
def postgresql_server():
    with postgresql() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def any_site(request, tmp_path):
    """A site on each kind of database."""
    is_sqlite = request.param == "sqlite"
    return Site(
        tmp_path / "site", db=None if is_sqlite else request.getfixturevalue("postgresql_server").new_database()
    )


@pytest.fixture
def engine(any_site):
    engine = any_site.engine()
    yield engine
    engine.store.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every server, so a skip there means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"skipped under CI: {report.longrepr}"
    return report
