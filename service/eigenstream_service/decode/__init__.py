"""From Kafka messages and table rows to rows of numbers.

The general decoder defines every result: `formats` makes a document, `eigenstream.fields` flattens it, and `schema`
gives its names their columns.

The kernels in `kernels` repeat its answers for records like those it has seen.
"""

from eigenstream_service.decode.decoder import Decoder
from eigenstream_service.decode.formats.advice import advice
from eigenstream_service.decode.formats.registry import SchemaRegistry, open_registry
from eigenstream_service.decode.outcome import Decoded, Reason, Rejection

__all__ = ["Decoded", "Decoder", "Reason", "Rejection", "SchemaRegistry", "advice", "open_registry"]
