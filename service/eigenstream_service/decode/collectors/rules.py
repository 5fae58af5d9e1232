"""What the kernel is to do with each member of a collector's message."""

from collections.abc import Mapping
from typing import NamedTuple

# Bits of a rule's action.
LABEL = 1  # The member decides the labels of the readings in its object.
NAME = 2  # It decides their metric.
READING = 4  # It is a reading's value, and its key is part of the metric.
TIME = 8  # It is the time of those readings in its object that have none nearer.
BASE = 16  # With LABEL or TIME: it holds for the later objects of the list too, and a time adds to theirs.
SCOPE = 32  # Each object in this list has labels, a metric and a time of its own.
UNREAD = 64  # The kernel leaves a message that has this member to the general reader.
IGNORE = 0  # Only its key and its kind of value matter.

OTHERS = "*"


class Rule(NamedTuple):
    """An action, and rules for the members of an object, or of a list's objects. OTHERS covers the unnamed ones.

    Without rules for its members, everything within a value has the value's own action.
    """

    action: int
    members: Mapping[str, "Rule"] = {}


def members(action: int, *keys: str) -> dict[str, Rule]:
    return dict.fromkeys(keys, Rule(action))
