"""How large a message may be, beside the limits on a record. docs/input.md states them all."""

from eigenstream.fields.limits import MAX_DEPTH, MAX_FIELDS, MAX_MESSAGE_ROWS, MAX_NAME_LENGTH, MAX_VALUE, MAX_WEIGHT

__all__ = ["MAX_DEPTH", "MAX_FIELDS", "MAX_MESSAGE_ROWS", "MAX_NAME_LENGTH", "MAX_VALUE", "MAX_WEIGHT"]

MAX_MESSAGE_BYTES = 8 << 20

# Rows are dense, so a short message of many sparse rows can stand for far more memory than it takes.
MAX_MESSAGE_CELLS = 4 << 20
MAX_DECODED_CELLS = 8 << 20
