"""Series: joining metrics into rows, telling series apart, and what is kept for each."""

from typing import Any

from eigenstream_service.pipeline.stages import Part, Step

STEPS: tuple[type[Step[Any]], ...] = ()
PARTS: tuple[type[Part[Any]], ...] = ()
