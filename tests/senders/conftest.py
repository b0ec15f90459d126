import pytest

from tests.support.senders import Office


@pytest.fixture
def office(site):
    office = Office(site)
    yield office
    office.engine.store.close()
