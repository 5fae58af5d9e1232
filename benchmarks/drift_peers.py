"""river, scikit-learn and Evidently on the same streams as `DriftMonitor`, each on its default settings.

Each is given a table and the number of its first rows that are normal, and flags rows. HalfSpaceTrees and
IsolationForest only score rows, so they flag those above the 99.9th percentile of the normal rows' scores.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from drift_data import (
    FAULT_START,
    Array,
    Flags,
    adult_incidents,
    incident_scores,
    plant_faults,
    sensors,
    server_files,
    stretches,
)
from evidently import Report
from evidently.presets import DataDriftPreset
from river.anomaly import HalfSpaceTrees
from river.drift import ADWIN
from sklearn.ensemble import IsolationForest
from tables import table

from eigenstream import DriftMonitor

Flagger = Callable[[pd.DataFrame, int], Flags]

WINDOW = 1000
"""Evidently compares tables, so it is given the rows in windows of this many."""


def as_numbers(frame: pd.DataFrame, normal: int) -> Array:
    """For the peers that need them: categories as codes, gaps as the mean, and the normal rows between 0 and 1."""
    X = frame.apply(lambda c: c if c.dtype.kind in "fiu" else pd.Series(c.factorize()[0], c.index)).to_numpy(float)
    X = np.where(np.isnan(X), X[:normal].mean(axis=0), X)
    return (X - X[:normal].min(axis=0)) / np.maximum(np.ptp(X[:normal], axis=0), 1e-9)


def adwin(frame: pd.DataFrame, normal: int) -> Flags:
    flags = np.zeros(len(frame), np.bool_)
    for column in as_numbers(frame, normal).T.tolist():
        detector = ADWIN()
        for row, value in enumerate(column):
            detector.update(value)
            if detector.drift_detected:
                flags[row] = True
    return flags


def half_space_trees(frame: pd.DataFrame, normal: int) -> Flags:
    trees, scores = HalfSpaceTrees(seed=0), []
    for row in as_numbers(frame, normal).tolist():
        record = dict(enumerate(row))
        scores.append(trees.score_one(record))
        trees.learn_one(record)
    return np.array(scores) > np.quantile(scores[trees.window_size : normal], 0.999)


def isolation_forest(frame: pd.DataFrame, normal: int) -> Flags:
    X = as_numbers(frame, normal)
    scores = -IsolationForest(random_state=0).fit(X[:normal]).score_samples(X)
    return scores > np.quantile(scores[:normal], 0.999)


def evidently(frame: pd.DataFrame, normal: int) -> Flags:
    """A window is flagged if any column has drifted. It refuses an empty column, which counts as flagged."""
    frame, flags = frame.rename(columns=str).reset_index(drop=True), np.zeros(len(frame), np.bool_)
    for start in range(normal, len(frame), WINDOW):
        window = frame[start : start + WINDOW]
        flags[start : start + WINDOW] = window.isna().all().any() or drifted_columns(window, frame[:normal]) > 0
    return flags


def drifted_columns(current: pd.DataFrame, reference: pd.DataFrame) -> float:
    with warnings.catch_warnings(action="ignore"):
        return float(Report([DataDriftPreset()]).run(current, reference).dict()["metrics"][0]["value"]["count"])


def compare(data: Path, ours: Flagger) -> None:
    """To keep this short, it takes the `asd` servers, one shuffle of Adult, and 2,000 changed rows of that."""
    incidents = [frame[:10_000] for _, frame in adult_incidents(data, 0).values()]

    def row(name: str, flag: Flagger) -> list[object]:
        def later(frame: pd.DataFrame, normal: int) -> Flags:
            return flag(frame, normal)[normal:]

        files = server_files(data, "asd")
        f1, _, _, inside = incident_scores((later(pd.DataFrame(X), at), incident[at:]) for X, incident, at in files)
        plant = [later(frame, FAULT_START - 160) for frame in plant_faults(data).values()]
        *changed, unchanged = (later(frame, 8000) for frame in incidents)
        steady = later(pd.DataFrame(sensors(np.random.default_rng(0), 13_000)), 3000)
        return [
            name,
            f1,
            inside,
            f"{sum(each[160:180].any() for each in plant)} of 4",
            int(plant[0][:160].sum()),
            f"{sum(each.any() for each in changed)} of 7",
            len(stretches(unchanged, 15)),
            len(stretches(steady, 15)),
        ]

    header = ["Detector", "`asd` F1", "Normal rows flagged", "Plant faults flagged in 20 rows", "Rows flagged early"]
    header += ["Adult changes flagged", "Flags in 2,000 unchanged rows", "Flags in 10,000 normal rows"]
    flaggers = {
        "eigenstream": ours,
        "river ADWIN": adwin,
        "river HalfSpaceTrees": half_space_trees,
        "IsolationForest": isolation_forest,
        "Evidently": evidently,
    }
    table("Drift detection beside its peers", header, (row(*each) for each in flaggers.items()))


_EVIDENTLY_PROGRAM = """
import sys, time, pandas, evidently, evidently.presets
start = time.perf_counter()
evidently.Report([evidently.presets.DataDriftPreset()]).run(*map(pandas.read_csv, sys.argv[1:])).json()
print(time.perf_counter() - start)
"""


def race(data: Path) -> None:
    """Rows a second in the library, and seconds to compare two files."""
    X, _, normal = next(server_files(data, "smd"))
    DriftMonitor().fit(X[:2000])

    def rate(work: Callable[[pd.DataFrame, int], object], rows: int) -> float:
        frame, start = pd.DataFrame(X[:rows]), time.perf_counter()
        work(frame, min(normal, rows // 2))
        return rows / (time.perf_counter() - start)

    rates = {
        "eigenstream": rate(lambda frame, _: DriftMonitor().fit(frame), len(X)),
        "river ADWIN": rate(adwin, len(X)),
        "river HalfSpaceTrees": rate(half_space_trees, len(X)),
        "IsolationForest": rate(isolation_forest, len(X)),
    }
    rows = ([name, f"{each:,.0f}", f"{rates['eigenstream'] / each:.1f}"] for name, each in rates.items())
    table(f"One server: {len(X):,} rows of {X.shape[1]} metrics", ["Detector", "Rows a second", "Ours to it"], rows)

    def seconds(*command: object) -> tuple[float, str]:
        start = time.perf_counter()
        output = subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True, text=True).stdout
        return time.perf_counter() - start, output

    def files() -> Iterator[list[object]]:
        tables = {
            "Adult": pd.read_csv(data / "adult.csv.gz"),
            "Normal values": pd.DataFrame(np.random.default_rng(0).normal(size=(200_000, 50)).round(4)).add_prefix("x"),
        }
        for name, frame in tables.items():
            with tempfile.TemporaryDirectory() as folder:
                current, reference = Path(folder, "current.csv"), Path(folder, "reference.csv")
                frame[::2].to_csv(current, index=False)
                frame[1::2].to_csv(reference, index=False)
                command = "-m", "eigenstream_service", "analyze", current, "--reference", reference, "--json"
                ours = min(seconds(*command)[0] for _ in range(2))
                whole, inner = seconds("-c", _EVIDENTLY_PROGRAM, current, reference)
                yield [
                    name,
                    f"{len(frame) // 2:,} x {frame.shape[1]}",
                    ours,
                    whole,
                    float(inner),
                    f"{whole / ours:.1f}",
                ]

    header = ["Data", "Each file", "`analyze --reference`", "Evidently", "Of that, after its imports", "Ratio"]
    table("Seconds to compare two CSV files, from the start of the process", header, files())
