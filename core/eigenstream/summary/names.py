"""What a field's name suggests. A name decides nothing by itself: see `eigenstream.summary.roles`."""

import re
from functools import lru_cache
from typing import NamedTuple

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=[0-9])")
_INDICES = re.compile(r"(\.[0-9]+)+\Z")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_UNITS_OF_TIME = _words("s sec secs seconds ms msec millis us usec micros ns nanos utc unix")
_TIMES = _words("t ts at time times timestamp stamp date datetime epoch clock unixtime year yr day")
_EVENTS = _words("created updated modified ingested received published expires expiry seen start end when since until")
_COUNTERS = _words(
    "count counter cnt total sum cum cumulative seq seqno sequence offset index idx uptime elapsed runtime hours "
    "odometer energy kwh wh cycle cycles step tick ticks frame iteration version lsn sent received recv rx tx "
    "read written packets octets requests errors obs row rownames unnamed"
)
_POSITIONS = _words("seq seqno sequence offset lsn uptime timestamp")
_GAUGES = _words(
    "temp temperature pressure dp humidity level depth height weight mass speed rpm load usage used free available "
    "util utilization memory mem heap rss size length lag latency queue backlog co ppm ppb concentration voltage "
    "volts current amps power flow price age wear vibration rate ratio percent pct gauge freq frequency hz "
    "income amount score population elevation disk storage balance volume capacity"
)
_ID_OWNERS = (
    "user|session|device|order|customer|client|account|item|product|movie|event|message|msg|request|trace|span|host|"
    "node|sensor|station|machine|unit|patient|subject|record|row|object|tenant|store|job|task|run|transaction|group"
)
_IDS = re.compile(rf"({_ID_OWNERS})?(id|ids|identifier|uuid|guid)|zipcode|postcode|imei|mmsi")
_CODES = _words("pid uid zip hash serial")
_NUMBERED = re.compile(rf"({_ID_OWNERS}|serial|phone|invoice|ticket|card) (no|nr|number|key)")
_LABELS = _words("label labels target y_true ytrue ground_truth groundtruth")
_CLASSES = _words("class y class_label true_class target_class")


class Hints(NamedTuple):
    """What a name suggests.

    Attributes:
        time: It ends like a time: `ts_ms`, `event_time`.
        event: It could hold a date: any word of time, or one such as `created`.
        id: `user_id`, `userid`, `serial_no`.
        bare_id: Just `id`, which also abbreviates measurements.
        code: `pid` or `zip`, which do too, but as identifiers are large numbers.
        counter: `bytes_sent`, `total`.
        position: A counter that is seldom anything else: `seq`, `offset`.
        gauge: `temp`, `queue_depth`.
        label: `label`, `y_true`.
        classes: `class` or `y`, which also name other things.
    """

    time: bool = False
    event: bool = False
    id: bool = False
    bare_id: bool = False
    code: bool = False
    counter: bool = False
    position: bool = False
    gauge: bool = False
    label: bool = False
    classes: bool = False


@lru_cache(65_536)  # Twice the most features, so that each name is read once.
def hints_of(name: str) -> Hints:
    """The hints in the last part of a dotted name."""
    parent, _, field = _INDICES.sub("", name).rpartition(".")
    words = [word.lower() for word in _WORD_BREAK.split(field) if word and not word.isdigit()]
    if not words:
        return Hints()
    last, present, whole = words[-1], set(words), "_".join(words)
    before_unit = next((word for word in reversed(words) if word not in _UNITS_OF_TIME), "time")
    bare_id = whole == "id" and not parent
    # The later word says what is measured: `disk_bytes_read` is a counter, and `requests_in_queue` a gauge.
    telling = next((word for word in reversed(words) if word in _COUNTERS or word in _GAUGES), None)
    return Hints(
        time=before_unit in _TIMES or words[0] in ("timestamp", "ts"),
        event=bool(present & (_TIMES | _EVENTS)) or last.endswith(("time", "date", "stamp")),
        id=not bare_id
        and bool(
            _IDS.fullmatch(last)
            or (words[0] == "id" and not present & _GAUGES)
            or _NUMBERED.fullmatch(" ".join(words[-2:]))
        ),
        bare_id=bare_id,
        code=last in _CODES,
        counter=telling in _COUNTERS,
        position=before_unit in _POSITIONS or words[0] in ("seq", "sequence"),
        gauge=telling in _GAUGES,
        label=whole in _LABELS,
        classes=field.lower() == whole and (whole in _CLASSES or last == "label"),
    )


def is_counter_name(name: str) -> bool:
    """Whether the name suggests a running total."""
    return hints_of(name).counter
