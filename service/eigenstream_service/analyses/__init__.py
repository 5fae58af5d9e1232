"""The results, one module and one topic each. The publisher, `analyze` and the reference pages go by this list."""

from typing import Any

from eigenstream_service.analyses import drift, keys
from eigenstream_service.analyses.base import Analysis
from eigenstream_service.analyses.importance import ImportanceAnalysis
from eigenstream_service.analyses.pca import PcaAnalysis

ANALYSES: tuple[type[Analysis[Any]], ...] = (ImportanceAnalysis, PcaAnalysis, *drift.ANALYSES, *keys.ANALYSES)
