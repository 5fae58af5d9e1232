import re
from contextlib import ExitStack

import pytest
from prometheus_client import CollectorRegistry

from eigenstream_service import web
from eigenstream_service.kafka import Cluster
from eigenstream_service.observe.health import Health
from eigenstream_service.settings.service import RunSettings
from tests.support.programs import program
from tests.support.results import Topics

_LOCAL = re.compile(r"http://127\.0\.0\.1:|file:|data:|blob:")
_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


class Site(Topics):
    """The HTTP side of a replica, with no replica behind it: the test publishes the results."""

    def __init__(self, broker, stack, **options):
        super().__init__(broker)
        options = {"http_address": "127.0.0.1:0", **options}
        self.settings = RunSettings(bootstrap_server=broker.bootstrap, topic=self.name, **options)
        self.health = Health()
        self.cluster = stack.enter_context(Cluster.connect(self.settings))
        self.server = stack.enter_context(ExitStack())
        serving = web.serve(self.settings, self.cluster, CollectorRegistry(), self.health)
        _, self.port = self.server.enter_context(serving)
        self.url = f"http://127.0.0.1:{self.port}"


@pytest.fixture
def open_site(broker):
    with ExitStack() as stack:
        yield lambda **options: Site(broker, stack, **options)


@pytest.fixture
def site(open_site):
    return open_site()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def page(browser):
    """A tab that fails the test on a script error, a broken security policy or a request to another host."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True, timezone_id="UTC") as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "net::ERR" in message.text or faults.append(message.text))
        tab.on("request", lambda request: _LOCAL.match(request.url) or faults.append(request.url))
        yield tab
    assert faults == []
