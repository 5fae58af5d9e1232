"""Settings for looking at results: the HTTP endpoints, `watch` and `demo`."""

from typing import Annotated

from pydantic import Field

from eigenstream_service.settings.base import Address, Count, Duration, Flag, Names, Settings
from eigenstream_service.settings.connection import TopicSettings


class HttpSettings(Settings):
    """Serving HTTP"""

    http_address: Annotated[Address, Field(default="127.0.0.1:9464")]
    """Where the dashboard, /metrics, /healthz and /readyz listen."""
    expose_dashboard: bool = False
    """Serve the dashboard on an address other than loopback too. It has no login: whoever reaches the
    port sees the results."""
    allowed_host: Annotated[Names, Flag("NAME", repeated=True)] = ()
    """A name besides localhost by which browsers reach the service, such as a proxy's."""


class WatchSettings(TopicSettings):
    """Watching"""

    top: Count | None = None
    """How many features to list. By default as many as fit."""
    once: bool = False
    """Show the latest result, waiting for the first if need be, and exit."""
    as_json: Annotated[bool, Flag(name="--json")] = False
    """Print each importance message as a line of JSON. This is the default when the output is piped."""
    pca: bool = False
    """Print each PCA message as a line of JSON instead."""


class DemoSettings(HttpSettings):
    """The demo"""

    duration: Annotated[Duration | None, Flag("SECONDS")] = None
    """Stop after this long, not counting the compiling at a first start. By default the demo runs until Ctrl-C."""
    send_to: Annotated[str | None, Flag("HOST:PORT")] = None
    """Only send the sample stream, to the existing topic `machines` on this broker."""
