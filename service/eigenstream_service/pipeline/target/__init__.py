"""Categories as columns, and what is kept to rank features against a target."""

from typing import Any

from eigenstream_service.pipeline.stages import Part, Step

STEPS: tuple[type[Step[Any]], ...] = ()
PARTS: tuple[type[Part[Any]], ...] = ()
