"""Which records and fields are read, and what their values mean."""

import re
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from eigenstream.fields.limits import MAX_FEATURES
from eigenstream_service.settings.base import Count, Flag, Names, Settings, Shaping

__all__ = ["MAX_FEATURES", "FieldSettings", "TimeSettings"]


def _conditions(value: object) -> object:
    """Accept one string or several. A comma starts another condition only if FIELD= follows it."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple):
        return value
    conditions = tuple(each for text in texts if text for each in re.split(r",\s*(?=[^,=]+=)", text))
    if not all(re.match("[^=]+=", each) for each in conditions):
        raise ValueError("expected FIELD=VALUE, such as type=reading")
    return conditions


class TimeSettings(Settings):
    """Timing records"""

    time_field: Annotated[str | None, Flag("NAME"), Shaping] = None
    """The field that holds each record's time: ISO 8601, or a number counted from 1970. By default it is the
    Kafka timestamp."""
    time_unit: Annotated[Literal["s", "ms", "us", "ns"] | None, Shaping] = None
    """The unit of a time that is a number. By default its size tells: the first that puts it before the year 5000."""


class FieldSettings(TimeSettings):
    """Reading records"""

    where: Annotated[tuple[str, ...], BeforeValidator(_conditions), Flag("FIELD=VALUE", repeated=True), Shaping] = ()
    """Read only such records. The others are counted as filtered. Values given for one field are alternatives."""
    features: Annotated[Names, Flag("A,B,C"), Shaping] = ()
    """The features to read, or the names of a row's positions. By default they come from the records."""
    n_features: Annotated[Count | None, Field(le=MAX_FEATURES), Shaping] = None
    """The width of a positional row, where --features does not give it."""
    include: Annotated[Names, Flag("GLOB", repeated=True), Shaping] = ()
    """Read only the fields that match, even those that look like ids or counters."""
    keep: Annotated[Names, Flag("GLOB", repeated=True), Shaping] = ()
    """Make features of the fields that match, whatever they look like, and still read the others."""
    exclude: Annotated[Names, Flag("GLOB", repeated=True), Shaping] = ()
    """Leave out the fields that match."""
    weight_field: Annotated[str | None, Flag("NAME"), Shaping] = None
    """The field that holds each record's weight."""
    missing: Annotated[Literal["mean", "zero", "reject"], Shaping] = "mean"
    """What an absent, null or NaN value is: the feature's mean, zero, or a reason to refuse the record."""
    missing_value: Annotated[float | None, Flag("NUMBER"), Shaping] = None
    """A number that stands for a missing value, such as -999."""
    keep_going: bool = False
    """Read on even when nearly every record is refused."""

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        if repeated := [name for name, count in Counter(self.features).items() if count > 1]:
            raise ValueError(f"--features names {repeated[0]!r} more than once")
        if len(self.features) > MAX_FEATURES:
            raise ValueError(f"--features has more than {MAX_FEATURES:,} names")
        if self.features and self.n_features not in (None, len(self.features)):
            raise ValueError(f"--n-features is {self.n_features}, but --features has {len(self.features)}")
        return self
