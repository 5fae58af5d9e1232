"""`eigenstream produce`: a file's rows as records on a topic."""

import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from eigenstream_service.decode import Decoder
from eigenstream_service.errors import UserError
from eigenstream_service.files.pieces import Piece, Reading, TablePiece
from eigenstream_service.files.progress import progress_bar
from eigenstream_service.files.reader import read_file
from eigenstream_service.files.sending import Sender
from eigenstream_service.kafka import Cluster
from eigenstream_service.settings.files import ProduceSettings
from eigenstream_service.settings.pipeline import InputSettings
from eigenstream_service.terminal.text import printable


def execute(settings: ProduceSettings) -> int:
    reading = Reading(settings, Decoder(InputSettings.model_validate({"exclude": settings.exclude})).reason_to_ignore)
    pieces = read_file(reading)
    # A file that cannot be read is reported before Kafka is asked for anything.
    first = next(pieces)
    if settings.exclude and not isinstance(first, TablePiece):
        raise UserError("JSON records are sent as they are: give --exclude to `eigenstream run` instead")

    with Cluster.connect(settings) as cluster:
        if cluster.describe(settings.topic) is None:
            cluster.ensure_topic(settings.topic, 1, {})
            print(f"Created the topic {settings.topic} with one partition.", file=sys.stderr)
        with closing(cluster.writer()) as writer:
            most_bytes = cluster.config.options["max_request_size"]
            if topic_limit := cluster.topic_config(settings.topic).get("max.message.bytes"):
                most_bytes = min(most_bytes, int(topic_limit))
            sender = Sender(writer, settings.topic, settings.rate, most_bytes)
            _send_all(sender, chain([first], pieces), reading)
    for note in reading.notes:
        print(printable(note), file=sys.stderr)
    print(f"Sent {sender.confirmed:,} record{'' if sender.confirmed == 1 else 's'} to {settings.topic}.")
    return 0


def _send_all(sender: Sender, pieces: Iterator[Piece], reading: Reading) -> None:
    """A fault in the file or an interrupt still ends with a confirmed count, so that the user can resume."""
    try:
        with progress_bar("Sending") as on_progress:
            before = 0.0
            for piece in pieces:
                after = reading.share_read
                for done in sender.send(piece, reading):
                    on_progress(sender.sent, after and before + (after - before) * done)
                before = after or 0.0
    except (UserError, KeyboardInterrupt):
        if not sender.failed:
            sender.confirm()
            print(f"Stopped after {sender.confirmed:,} records, all confirmed.", file=sys.stderr)
        raise
    sender.confirm()
