"""How rows are folded into a summary."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from eigenstream_service.settings.base import Count, Duration, Flag, Settings, Shaping


class SummarySettings(Settings):
    """Summarising"""

    sketch_size: Annotated[Count | None, Shaping] = None
    """Directions to keep. By default all, up to 1,024 features; beyond, the largest of 64, twice the
    components and the square root of the features."""
    block_size: Annotated[Count | None, Shaping] = None
    """Records per block. By default it is chosen from the number of features."""
    scaling: Annotated[Literal["standard", "center", "none"], Shaping] = "standard"
    """Whether features are centred and divided by their spread, only centred, or taken as they are."""
    classic: Annotated[bool, Shaping] = False
    """Score as the original FSDS algorithm does: no centring, scaling, screens or noise floor."""
    half_life: Annotated[Duration | None, Shaping] = None
    """The age at which a record counts half. By default every record counts for ever."""
    spike_limit: Annotated[float, Field(ge=0), Flag("NUMBER"), Shaping] = 1000
    """A value this many times a feature's range from its neighbours counts as missing. 0 takes every value as it
    is: also markers such as -999, and times far ahead."""

    @model_validator(mode="after")
    def _check_classic(self) -> Self:
        if self.classic and "scaling" in self.model_fields_set:
            raise ValueError("--classic neither centres nor scales, so it cannot be combined with --scaling")
        return self
