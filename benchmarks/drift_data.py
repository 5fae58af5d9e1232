"""The streams on which drift detection is measured, and how incidents are scored."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]

FAULT_START = 500 + 960 + 160


def server_files(data: Path, family: str) -> Iterator[tuple[Array, Flags, int]]:
    """Each server's metrics, the rows that its operators labelled as incidents, and the row where labels begin."""
    for path in sorted((data / "servers").glob(f"{family}-*.npz")):
        with np.load(path) as arrays:
            yield arrays["X"], arrays["incident"].astype(np.bool_), int(arrays["labelled_from"])


def stretches(flags: Flags, gap: int = 1) -> list[slice]:
    """The runs of flagged rows. Rows at most `gap` apart are in one run."""
    rows = np.flatnonzero(flags)
    return [slice(run[0], run[-1] + 1) for run in np.split(rows, np.flatnonzero(np.diff(rows) > gap) + 1) if len(run)]


def incident_scores(files: Iterable[tuple[Flags, Flags]]) -> list[object]:
    """F1, the incidents caught, the false episodes and the share of normal rows flagged, pooled over the files.

    An incident is caught if a flagged row is in it. Flags less than 16 rows apart are one episode, which is false if no
    incident lies within 2 rows of it.
    """
    caught = incidents = false = inside = normal = 0
    for flags, incident in files:
        caught += sum(bool(flags[rows].any()) for rows in stretches(incident))
        incidents += len(stretches(incident))
        false += sum(not incident[max(rows.start - 2, 0) : rows.stop + 2].any() for rows in stretches(flags, 15))
        inside, normal = inside + int(np.sum(flags & ~incident)), normal + int(np.sum(~incident))
    return [
        f"{2 * caught / (caught + incidents + false):.2f}",
        f"{caught} of {incidents}",
        false,
        f"{inside / normal:.1%}",
    ]


def plant_faults(data: Path) -> dict[int, pd.DataFrame]:
    """Tennessee Eastman's two normal runs and then a faulty one, which goes wrong after `FAULT_START` rows in all."""
    folder = data / "tennessee-eastman"
    normal = [pd.read_csv(folder / f"normal_{part}.csv") for part in ("train", "test")]
    return {int(path.stem[5:]): pd.concat([*normal, pd.read_csv(path)]) for path in sorted(folder.glob("fault*.csv"))}


def adult_incidents(data: Path, seed: int) -> dict[str, tuple[str | None, pd.DataFrame]]:
    """The field that changes, and 8,000 shuffled rows followed by up to 6,000 changed ones."""
    rows = (
        pd.read_csv(data / "adult.csv.gz", skipinitialspace=True)
        .drop(columns="income")
        .sample(frac=1, random_state=seed)
    )
    past, rest = rows[:8000], rows[8000:]
    changed = {
        "Only women": ("sex", rest[rest.sex == "Female"]),
        "Only ages over 45": ("age", rest[rest.age > 45]),
        "Age + 10": ("age", rest.assign(age=rest.age + 10)),
        "Age null": ("age", rest.assign(age=np.nan)),
        "One marital status": ("marital_status", rest.assign(marital_status="Married-civ-spouse")),
        "Capital gain 0": ("capital_gain", rest.assign(capital_gain=0)),
        "Capital gain / 1,000": ("capital_gain", rest.assign(capital_gain=rest.capital_gain / 1000)),
        "None": (None, rest),
    }
    return {name: (field, pd.concat([past, later[:6000]])) for name, (field, later) in changed.items()}


class Steady(NamedTuple):
    """A maker of n steady rows; the rows of a cycle's first turn; and parameters for `DriftMonitor`."""

    shape: Callable[[Generator, int], Array]
    turn: int = 0
    options: dict[str, Any] = {}  # noqa: RUF012


def sensors(rng: Generator, n: int) -> Array:
    """Two groups of ten features of unit variance, with a correlation of 0.9 in each."""
    return 0.1**0.5 * rng.normal(size=(n, 20)) + 0.9**0.5 * np.repeat(rng.normal(size=(n, 2)), 10, axis=1)


def steady_streams() -> dict[str, Steady]:
    def slow(autocorrelation: float) -> Steady:
        return Steady(lambda rng, n: lfilter([1], [1, -autocorrelation], sensors(rng, n), axis=0))

    def cycle(rows: int, height: float) -> Steady:
        def shape(rng: Generator, n: int) -> Array:
            return sensors(rng, n) + height * np.sin(2 * np.pi * (np.arange(n)[:, None] / rows + rng.random(20)))

        return Steady(shape, rows)

    return {
        "Normal": Steady(sensors),
        "Lognormal": Steady(lambda rng, n: np.exp(sensors(rng, n))),
        "Rare flags": Steady(lambda rng, n: 1.0 * (sensors(rng, n) > np.linspace(1.5, 3.7, 20))),
        "Counts": Steady(lambda rng, n: 1.0 * rng.poisson(np.geomspace(0.01, 100, 20), (n, 20))),
        "5% missing": Steady(lambda rng, n: np.where(rng.random((n, 20)) < 0.05, np.nan, sensors(rng, n))),
        "Half-life of 200 rows": Steady(sensors, options={"half_life": 200}),
        "Sketch of 8": Steady(sensors, options={"sketch_size": 8}),
        **{f"Autocorrelation {value}": slow(value) for value in (0.9, 0.99, 0.999, 1)},
        **{f"Cycle of {rows:,} rows, {height} sigma high": cycle(rows, height) for rows, height in _CYCLES},
        "Lognormal with autocorrelation 0.9": Steady(lambda rng, n: np.exp(0.436 * slow(0.9).shape(rng, n))),
    }


_CYCLES = (288, 3), (1440, 1), (1440, 3), (8640, 3)
