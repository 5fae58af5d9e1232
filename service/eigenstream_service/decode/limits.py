"""How large a message may be. Each limit is above real use, and docs/input.md states them all."""

MAX_MESSAGE_BYTES = 8 << 20
MAX_MESSAGE_ROWS = 100_000
MAX_DEPTH = 32
MAX_NAME_LENGTH = 256
MAX_FIELDS = 131_072  # in one record, features or not

# Rows are dense, so a short message of many sparse rows can stand for far more memory than it takes.
MAX_MESSAGE_CELLS = 4 << 20
MAX_DECODED_CELLS = 8 << 20

# A weight times a squared difference stays under 1e251, which leaves room to add up 1e50 of them.
MAX_VALUE = 1e100
MAX_WEIGHT = 1e50
