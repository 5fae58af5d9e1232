"""What is kept to rank features against a target, and categories as columns."""

from typing import Any

from eigenstream_service.pipeline.stages import Part, Step
from eigenstream_service.pipeline.target.categories import CategoryStep
from eigenstream_service.pipeline.target.labelled import TargetStep

STEPS: tuple[type[Step[Any]], ...] = (TargetStep, CategoryStep)
PARTS: tuple[type[Part[Any]], ...] = ()
