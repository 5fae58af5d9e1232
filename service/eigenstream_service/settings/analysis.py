"""How records are read and what is computed from them, for a topic and a file alike."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, model_validator

from eigenstream_service.settings.base import Count, Duration, Flag, Names, Settings

MAX_FEATURES = 32_768
DEFAULT_AXES = 10


class InputSettings(Settings):
    """Reading records"""

    format: Literal["json", "f32", "f64", "avro"] = "json"
    """How a message is encoded. f32 and f64 are rows of little-endian floats."""
    schema_registry_url: Annotated[SecretStr | None, Flag("URL")] = None
    """The Schema Registry that holds the Avro schemas. Its login and TLS keys go in --client-config."""
    features: Annotated[Names, Flag("A,B,C")] = ()
    """The features to read, or the names of a row's positions. By default they come from the records."""
    n_features: Annotated[Count | None, Field(le=MAX_FEATURES)] = None
    """The width of a positional row, where --features does not give it."""
    include: Annotated[Names, Flag("GLOB", repeated=True)] = ()
    """Read only the fields that match, even those that look like ids or counters."""
    exclude: Annotated[Names, Flag("GLOB", repeated=True)] = ()
    """Leave out the fields that match."""
    weight_field: Annotated[str | None, Flag("NAME")] = None
    """The field that holds each record's weight."""
    missing: Literal["mean", "zero", "reject"] = "mean"
    """What an absent, null or NaN value is: the feature's mean, zero, or a reason to refuse the record."""
    missing_value: Annotated[float | None, Flag("NUMBER")] = None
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
        if self.format in ("f32", "f64") and not (self.features or self.n_features):
            raise ValueError(f"--format {self.format} needs the row width: give --features or --n-features")
        return self


class ModelSettings(Settings):
    """Computing results"""

    n_components: Count | None = None
    """Directions to use. By default importance uses all that stand above noise, and PCA reports 10."""
    sketch_size: Count | None = None
    """Directions to keep. By default all, up to 1,024 features; beyond, the largest of 64, twice the
    components and the square root of the features."""
    block_size: Count | None = None
    """Records per block. By default it is chosen from the number of features."""
    scaling: Literal["standard", "center", "none"] = "standard"
    """Whether features are centred and divided by their spread, only centred, or taken as they are."""
    classic: bool = False
    """Score as the original FSDS algorithm does: no centring, scaling, screens or noise floor."""
    n_selected: Count = 20
    """How many features `selected_features` names."""
    half_life: Duration | None = None
    """The age at which a record counts half. By default every record counts for ever."""
    spike_limit: Annotated[float, Field(ge=0), Flag("NUMBER")] = 1000
    """A value this many times a feature's range from its neighbours counts as missing; 0 is off."""

    @model_validator(mode="after")
    def _check_classic(self) -> Self:
        if self.classic and "scaling" in self.model_fields_set:
            raise ValueError("--classic neither centres nor scales, so it cannot be combined with --scaling")
        return self


class EngineSettings(ModelSettings, InputSettings):
    """All that the engine needs."""
