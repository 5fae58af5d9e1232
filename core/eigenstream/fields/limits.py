"""How large a record may be. Each limit is above real use, and docs/input.md states them all."""

MAX_FEATURES = 32_768
MAX_FIELDS = 131_072  # in one record, features or not
MAX_MESSAGE_ROWS = 100_000
MAX_DEPTH = 32
MAX_NAME_LENGTH = 256

# A weight times a squared difference stays under 1e251, which leaves room to add up 1e50 of them.
MAX_VALUE = 1e100
MAX_WEIGHT = 1e50
