"""Feature importance, weighted PCA and drift from one mergeable summary of a stream."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eigenstream.drift import DriftReport
    from eigenstream.estimators.drift import DriftMonitor
    from eigenstream.estimators.importance import FeatureImportance
    from eigenstream.estimators.pca import WeightedPCA
    from eigenstream.estimators.target import TargetImportance
    from eigenstream.sketch.frequent_directions import FrequentDirections

__all__ = ["DriftMonitor", "DriftReport", "FeatureImportance", "FrequentDirections", "TargetImportance", "WeightedPCA"]

# Loaded on first use: scikit-learn takes a second to import, and the service never needs it.
_HOMES = {
    "DriftMonitor": "estimators.drift",
    "DriftReport": "drift",
    "FeatureImportance": "estimators.importance",
    "FrequentDirections": "sketch.frequent_directions",
    "TargetImportance": "estimators.target",
    "WeightedPCA": "estimators.pca",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
