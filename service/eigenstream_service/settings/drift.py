"""How drift is judged."""

from pathlib import Path
from typing import Annotated, Literal

from eigenstream_service.settings.base import Flag, Settings


class DriftSettings(Settings):
    """Watching for drift"""

    drift: Literal["off", "low", "normal", "high"] = "normal"
    """How small a change opens an episode."""
    reference: Annotated[Path | None, Flag("FILE")] = None
    """Judge drift against this file, which never ages. By default it is judged against the stream's own past."""
    fail_on_drift: bool = False
    """Exit with status 3 if there was an episode. For analyze and --until-caught-up."""
