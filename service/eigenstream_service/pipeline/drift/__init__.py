"""What a partition keeps to find drift."""

from typing import Any

from eigenstream_service.pipeline.stages import Part

PARTS: tuple[type[Part[Any]], ...] = ()
