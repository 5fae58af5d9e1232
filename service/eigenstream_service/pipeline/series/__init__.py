"""Series: joining metrics into rows, telling series apart, and what is kept for each."""

from typing import Any

from eigenstream_service.pipeline.series.part import MomentsPart
from eigenstream_service.pipeline.series.sample import SamplePart
from eigenstream_service.pipeline.series.step import SeriesStep
from eigenstream_service.pipeline.stages import Part, Step

STEPS: tuple[type[Step[Any]], ...] = (SeriesStep,)
PARTS: tuple[type[Part[Any]], ...] = (MomentsPart, SamplePart)
