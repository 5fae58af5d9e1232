"""Real Apache Kafka for the tests that ask for it. Without one they are skipped, and in CI they fail."""

import os
from contextlib import ExitStack, contextmanager

import pytest


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=4, help="how many faults the fault run injects")
    parser.addoption("--fault-seed", type=int, default=0, help="the seed of the fault run")
    parser.addoption("--fault-brokers", type=int, default=1, help="how many brokers the fault run has")
    parser.addoption("--released", help="a checkout of release 0.1.0, for the test that runs beside it")


def pytest_collection_modifyitems(items):
    """Mark the tests that need no broker, so that `-m quick` runs them alone."""
    for item in items:
        if not ({"broker", "secured", "own_cluster"} & set(item.fixturenames) or item.get_closest_marker("slow")):
            item.add_marker("quick")


@contextmanager
def _running(start):
    from tests.support.java_cluster import NoKafkaError

    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(start())
        except NoKafkaError as error:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"needs real Kafka: {error}")
        yield cluster


@pytest.fixture(scope="session")
def broker():
    """One plain broker that all tests share. Give topics and groups unique names, and never stop it."""
    from tests.support.launch import start_broker

    with _running(start_broker) as shared:
        yield shared


@pytest.fixture(scope="session")
def secured(tmp_path_factory):
    """A shared `SecuredCluster`."""
    from tests.support.secured_cluster import SecuredCluster

    with _running(lambda: SecuredCluster(tmp_path_factory.mktemp("secured"))) as cluster:
        yield cluster


@pytest.fixture
def own_cluster():
    """Call it with `JavaCluster`'s arguments for a cluster that this test alone may kill and restart."""
    from tests.support.java_cluster import JavaCluster

    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(_running(lambda: JavaCluster(*args, **options)))
