"""What a partition keeps to find drift."""

from typing import Any

from eigenstream_service.pipeline.drift.part import DriftPart, Reference
from eigenstream_service.pipeline.stages import Part

__all__ = ["PARTS", "DriftPart", "Reference"]

PARTS: tuple[type[Part[Any]], ...] = (DriftPart,)
