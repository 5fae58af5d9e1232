"""From Kafka messages and table rows to rows of numbers.

documents -> envelopes -> flatten -> admission (columns, opening, maps) -> sink is the general decoder,
and defines every result. The kernels in `fast` repeat its answers for records like those it has seen.
"""

from eigenstream_service.decode.advice import advice
from eigenstream_service.decode.decoder import Decoder
from eigenstream_service.decode.outcome import Decoded, Reason, Rejection, Rows
from eigenstream_service.decode.registry import SchemaRegistry, open_registry

__all__ = ["Decoded", "Decoder", "Reason", "Rejection", "Rows", "SchemaRegistry", "advice", "open_registry"]
