import pytest

from eigenstream_service.settings.viewing import HttpSettings
from eigenstream_service.web.access import Policy

DASHBOARD = ["/", "/view", "/results/pca.csv", "/static/main.js"]


def refusal(bound_to, path, host, **settings):
    return Policy(HttpSettings(**settings), bound_to, ["/metrics"]).refusal(path, host)


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8080", "127.0.0.1:9464", "[::1]:9464"])
@pytest.mark.parametrize("bound_to", ["127.0.0.1", "::1"])
def test_on_loopback_its_own_names_are_served(bound_to, host):
    assert refusal(bound_to, "/view", host) is None


@pytest.mark.parametrize("host", ["example.com", "localhost.example.com", "127.0.0.1.example.com", "", "["])
@pytest.mark.parametrize("path", ["/view", "/metrics"])
def test_on_loopback_a_foreign_name_is_refused_everywhere(path, host):
    assert "--allowed-host" in refusal("127.0.0.1", path, host)


def test_an_allowed_name_is_served():
    assert refusal("127.0.0.1", "/", "Proxy.example:443", allowed_host="proxy.EXAMPLE") is None


@pytest.mark.parametrize("bound_to", ["0.0.0.0", "::", "192.0.2.1"])
def test_beyond_loopback_only_the_probes_answer_whatever_the_host_header_claims(bound_to):
    assert refusal(bound_to, "/metrics", "eigenstream:9464") is None
    for path in DASHBOARD:
        assert "--expose-dashboard" in refusal(bound_to, path, "localhost", allowed_host="localhost")


def test_an_exposed_dashboard_is_served_by_address_but_not_under_a_foreign_name():
    assert refusal("0.0.0.0", "/", "localhost:9464", expose_dashboard=True) is None
    assert refusal("0.0.0.0", "/", "192.0.2.1:9464", expose_dashboard=True) is None
    assert "--allowed-host" in refusal("0.0.0.0", "/", "example.com", expose_dashboard=True)
