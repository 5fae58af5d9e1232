"""The state that earlier releases wrote, as tests/service/state keeps it."""

import gzip
from pathlib import Path

import msgspec
import numpy as np

FOLDER = Path(__file__).parents[1] / "service/state"
FILES = {path.relative_to(FOLDER).as_posix().partition(".")[0]: path for path in sorted(FOLDER.glob("format-*/*"))}
# What the state alone decides. How features are ranked and described may improve from release to release.
COUNTS = {"records", "features", "offsets", "skipped_offsets", "dead_letters"}
MOMENTS = {"mean", "scale", "effective_records", "total_weight"}


def stored(name):
    data = FILES[name].read_bytes()
    return msgspec.msgpack.decode(gzip.decompress(data) if FILES[name].suffix == ".gz" else data)


def assert_same_state(snapshot, expected, axes=True, tolerance=1e-8):
    """Two PCA messages, perhaps of different releases, come from the same state. `expected` may lack some fields."""
    for name in COUNTS & expected.keys():
        assert snapshot[name] == expected[name], name
    for name in MOMENTS & expected.keys():
        np.testing.assert_allclose(snapshot[name], expected[name], rtol=1e-9, atol=1e-12, err_msg=name)
    if axes and "components" in expected:
        count = min(len(snapshot["components"]), len(expected["components"]))
        assert count >= min(1, len(expected["components"]) - 1)
        np.testing.assert_allclose(_covariance(snapshot, count), _covariance(expected, count), rtol=0, atol=tolerance)
        np.testing.assert_allclose(snapshot["error_bound"], expected["error_bound"], rtol=1e-9)


def _covariance(snapshot, count):
    axes = np.array(snapshot["components"][:count]).reshape(count, len(snapshot["features"]))
    return axes.T * snapshot["explained_variance_ratio"][:count] @ axes
