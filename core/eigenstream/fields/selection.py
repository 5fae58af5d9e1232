"""What each field is read as, judged by the flags alone. No name means anything by itself."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from eigenstream.fields import reasons
from eigenstream.fields.envelopes import DELETED
from eigenstream.fields.values import as_number, as_text


@dataclass(frozen=True, slots=True)
class FieldFlags:
    """The flags that bear on fields, under their own names. `required` fields are read whatever the others say."""

    features: Sequence[str] = ()
    n_features: int | None = None
    include: Sequence[str] = ()
    keep: Sequence[str] = ()
    exclude: Sequence[str] = ()
    required: Sequence[str] = ()
    categorical: Sequence[str] = ()
    by: Sequence[str] = ()
    where: Sequence[str] = ()
    metric_field: str | None = None
    weight_field: str | None = None
    time_field: str | None = None
    missing_value: float | None = None


class Use(Enum):
    """What becomes of a field's value."""

    FEATURE = auto()  # or a category, if the field turns out to hold text
    TAG = auto()  # kept as text, even if it is a number
    WEIGHT = auto()
    TIME = auto()
    DELETE_FLAG = auto()
    NONE = auto()


def _matcher(globs: Sequence[str]) -> re.Pattern[str]:
    """A glob matches a field and all that is nested in it. So does the field's own name, brackets and all."""
    patterns = [fnmatch.translate(glob + tail) for glob in globs for tail in ("", ".*")]
    return re.compile("|".join([*patterns, *(re.escape(glob) + r"\Z" for glob in globs)]) or "(?!)")


class Selection:
    """The flags, as questions about one field's name.

    Attributes:
        tags: The fields that a flag names exactly as text, each with that reason.
        conditions: For each --where field, the texts that let a record through.
    """

    def __init__(self, flags: FieldFlags) -> None:
        self.flags = flags
        self.conditions: dict[str, list[str]] = {}
        for name, _, value in (condition.partition("=") for condition in flags.where):
            spellings = [*self.conditions.get(name, ()), as_text(value) or ""]
            if "." in value and (number := as_number(value)) is not None:
                spellings.append(str(as_text(number)))
            self.conditions[name] = list(dict.fromkeys(spellings))
        self.tags = dict.fromkeys(self.conditions, reasons.FILTER) | dict.fromkeys(flags.by, reasons.SERIES)
        if flags.metric_field:
            self.tags[flags.metric_field] = reasons.METRIC

        self._named = frozenset((*flags.features, *flags.required))
        self._pinned = _matcher([*flags.include, *flags.keep])
        self._categorical = _matcher(flags.categorical)
        self._exclude = _matcher(flags.exclude)
        self._exclude_within = _matcher([glob for glob in flags.exclude if glob.endswith("*")])
        self._unlisted = reasons.NOT_INCLUDED if flags.include else reasons.NOT_LISTED if flags.features else None
        self._essential = [*self.tags, *flags.required, *filter(None, (flags.weight_field, flags.time_field))]
        globs = (*flags.include, *flags.keep, *flags.categorical)
        self._stems = [re.split(r"[*?[]", glob)[0] for glob in globs]
        self._dotted = [name for name in (*flags.features, *self._essential) if "." in name]

    def pinned(self, name: str) -> bool:
        """Whether the user asked for this field, so that no guess may leave it out."""
        return name in self._named or self._pinned.match(name) is not None

    def use_of_time(self, name: str) -> tuple[Use, str | None]:
        """As `use`, for a field that is declared as a date or a time."""
        use, reason = self.use(name)
        return (Use.NONE, reasons.DECLARED_TIME) if use is Use.FEATURE and not self.pinned(name) else (use, reason)

    def named(self, name: str) -> bool:
        """Whether any flag asks for this field, so that it is read even from beside an envelope."""
        use, _ = self.use(name)
        return use in (Use.TAG, Use.WEIGHT, Use.TIME) or (use is Use.FEATURE and self.pinned(name))

    def may_name_within(self, name: str) -> bool:
        """Whether `named` could hold for anything inside this object or array."""
        prefix = name + "."
        inside = any(each.startswith(prefix) for each in (*self._dotted, *self._stems))
        return inside or any(map(prefix.startswith, self._stems))

    def prunes(self, name: str) -> bool:
        """Whether everything inside this object or array is excluded, so that it need not be looked at."""
        excluded = self._exclude.match(name) or self._exclude_within.match(name + ".")
        return bool(excluded) and not any(f"{each}.".startswith(name + ".") for each in self._essential)

    def use(self, name: str) -> tuple[Use, str | None]:
        """A field's use, and why it is no feature; None if it may be one."""
        flags = self.flags
        if name == flags.weight_field:
            return Use.WEIGHT, None
        if name == flags.time_field:
            return Use.TIME, reasons.TIME_FIELD
        if name in self.tags:
            return Use.TAG, self.tags[name]
        if name == DELETED:
            return Use.DELETE_FLAG, reasons.DELETE_FLAG
        if flags.exclude and self._exclude.match(name) and name not in flags.required:
            return Use.NONE, reasons.EXCLUDED
        if flags.categorical and self._categorical.match(name):
            return Use.TAG, reasons.CATEGORICAL
        if self._unlisted and not self.pinned(name):
            return Use.NONE, self._unlisted
        return Use.FEATURE, None
