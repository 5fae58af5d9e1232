"""From Kafka messages and table rows to rows of numbers.

documents -> envelopes -> flatten -> admission (columns, opening, maps) -> sink is the general decoder,
and defines every result. The kernels in `kernels` repeat its answers for records like those it has seen.
"""

from eigenstream_service.decode.decoder import Decoder
from eigenstream_service.decode.formats.advice import advice
from eigenstream_service.decode.formats.registry import SchemaRegistry, open_registry
from eigenstream_service.decode.outcome import Decoded, Reason, Rejection

__all__ = ["Decoded", "Decoder", "Reason", "Rejection", "SchemaRegistry", "advice", "open_registry"]
