"""The commands, and the settings that each takes."""

from typing import NamedTuple

from eigenstream_service.settings.base import Settings
from eigenstream_service.settings.files import AnalyzeSettings, ProduceSettings
from eigenstream_service.settings.service import ResetSettings, RunSettings
from eigenstream_service.settings.viewing import DemoSettings, WatchSettings


class Command(NamedTuple):
    settings: type[Settings]
    summary: str


COMMANDS = {
    "demo": Command(DemoSettings, "Run an embedded broker, a sample stream, the service and the dashboard."),
    "run": Command(RunSettings, "Read a topic, and publish its feature importance and PCA."),
    "check": Command(RunSettings, "Test the connection, ACLs and topics, and show how records would be read."),
    "reset": Command(ResetSettings, "Discard the state, and start a new generation from a given point."),
    "produce": Command(ProduceSettings, "Send a file's rows to a topic as records."),
    "watch": Command(WatchSettings, "Show a topic's results live in the terminal."),
    "analyze": Command(AnalyzeSettings, "Compute the same results from a file, with no broker."),
}
