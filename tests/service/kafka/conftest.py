import pytest

from tests.support.clients import connect


@pytest.fixture(scope="module")
def cluster(broker):
    with connect(broker.bootstrap) as connected:
        yield connected
