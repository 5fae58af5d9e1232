"""Why a field is no feature, in the words that results use, and the role that each reason gives it."""

from eigenstream.fields.limits import MAX_FEATURES, MAX_NAME_LENGTH

NULL = "always null"
TEXT = "text"
EXCLUDED = "matches --exclude"
NOT_INCLUDED = "does not match --include"
NOT_LISTED = "not in --features"
OUTSIDE = "outside the envelope that holds the features; --keep reads it"
DEBEZIUM = "Debezium: only `after` is read; updates count as new rows and deletes are skipped"
DELETE_FLAG = "Debezium's mark of a deleted row; such rows are skipped"
DECLARED_TIME = "declared as a date or time"
WRITTEN_TIME = "text that holds a date or time"
TIME_FIELD = "named by --time-field"
SERIES = "named by --by"
FILTER = "named by --where"
METRIC = "named by --metric-field"
TARGET = "named by --target"
CATEGORICAL = "named by --categorical"
BAD_SPARSE = "a sparse vector whose indices did not fit its values"
LONG_NAME = f"its name has more than {MAX_NAME_LENGTH} characters"
NEW = "seen too seldom so far; it gets a column if it keeps recurring"
MAP = "keys that do not repeat, as in a map by id; one that starts to recur becomes a feature"
LATE = "not in the first records, which fix the features under --missing reject"
PAST_LIMIT = f"past the limit of {MAX_FEATURES:,} features"

ROLES = {
    NULL: "empty",
    TEXT: "text",
    **dict.fromkeys((EXCLUDED, NOT_INCLUDED, NOT_LISTED), "excluded"),
    **dict.fromkeys((DECLARED_TIME, WRITTEN_TIME, TIME_FIELD), "time"),
    SERIES: "series",
    FILTER: "filter",
    METRIC: "metric",
    TARGET: "target",
    CATEGORICAL: "category",
}
"""Any other reason gives the role "other"."""
