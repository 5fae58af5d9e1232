"""What every recognised shape of message provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from eigenstream_service.decode.collectors.readings import Reading
from eigenstream_service.decode.collectors.rules import LABEL, NAME, Rule
from eigenstream_service.decode.times import milliseconds
from eigenstream_service.rows import KAFKA_KEY


@dataclass(frozen=True)
class Flags:
    """What the command line says about reading a collector's messages.

    Attributes:
        fields: Those that --by and --where name.
    """

    fields: frozenset[str]
    has_by: bool
    time_field: str | None
    time_unit: str | None


@dataclass(frozen=True)
class Shape(ABC):
    """One way of writing metrics. Equal shapes have equal rules."""

    flags: Flags

    RELATIVE_TIMES: ClassVar[bool] = False
    """Whether a time before 1978 counts from the Kafka timestamp."""

    @classmethod
    @abstractmethod
    def of(cls, document: Any, flags: Flags) -> Self | None:
        """The shape of a document, if it is of this kind. Only what `rules` hashes may decide."""

    @abstractmethod
    def readings(self, document: Any, key: str | None) -> Iterator[Reading]:
        """One for each member that `rules` calls a reading, in the document's order. `key` is the Kafka key."""

    @abstractmethod
    def rules(self) -> Rule:
        """The rule for a whole message."""

    @property
    def reads_key(self) -> bool:
        return KAFKA_KEY in self.flags.fields

    @property
    def time_unit(self) -> str | None:
        return self.flags.time_unit

    def _time(self, value: Any) -> float:
        return milliseconds(value, self.time_unit)

    def _name_rule(self, field: str) -> Rule:
        """For the member that names the metric, which is a label too if a flag names it."""
        return Rule(NAME | LABEL * (field in self.flags.fields))

    def _named(self, fields: dict[str, str | None]) -> dict[str, str]:
        """Those of some fields, not labels by themselves, that a flag names."""
        return {name: text for name, text in fields.items() if text is not None and name in self.flags.fields}


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in a list, or the value itself if it is one."""
    return [each for each in (value if type(value) is list else [value]) if type(each) is dict]
