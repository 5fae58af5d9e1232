"""Settings for looking at results: the HTTP endpoints, `watch` and `demo`."""

from typing import Annotated

from pydantic import Field

from eigenstream_service.settings.base import Address, Duration, Flag, Settings
from eigenstream_service.settings.connection import TopicSettings


class HttpSettings(Settings):
    """Serving HTTP"""

    http_address: Address = Field(default="127.0.0.1:9464")  # type: ignore[assignment]
    """Where the dashboard, /metrics, /healthz and /readyz listen."""


class WatchSettings(TopicSettings):
    """Watching"""


class DemoSettings(HttpSettings):
    """The demo"""

    duration: Annotated[Duration | None, Flag("SECONDS")] = None
    """Stop after this long. By default the demo runs until Ctrl-C."""
