"""What drift detection catches, how soon, and what it falsely flags, all on the default setting.

    python benchmarks/quality_drift.py DATA [PART...]

The parts are servers, plant, adult, independent, news, fleet, steady, peers and speed.
DATA is as for quality.py, with servers/*.npz (InterFusion's ASD and SMD), adult.csv.gz, turbofan.txt.gz (C-MAPSS FD001)
and news-embeddings.npz. `peers` and `speed` need the packages river, evidently and pandas<3.
Everything is seeded.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from drift_data import (
    FAULT_START,
    Array,
    Flags,
    adult_incidents,
    incident_scores,
    plant_faults,
    server_files,
    steady_streams,
)
from tables import table

from eigenstream import DriftMonitor
from eigenstream.drift.detector import Detector, Options
from eigenstream.drift.records import Membership, Records
from eigenstream.drift.reference import Reference

SEEDS = range(10)


def flagged(X: Any) -> Flags:
    """(n,), the rows inside episodes."""
    inside = np.zeros(len(X), np.bool_)
    for episode in DriftMonitor().fit(X).episodes_:
        inside[episode.first_row - 1 : episode.last_row] = True
    return inside


def outcome(X: Any, normal: int) -> tuple[int, int | None, list[Any], str]:
    """The episodes in the first `normal` rows; and the next one's delay in rows, features and first kind."""
    episodes = DriftMonitor().fit(X).episodes_
    later = [each for each in episodes if each.alarm_row > normal]
    if not later:
        return len(episodes), None, [], ""
    return len(episodes) - len(later), later[0].alarm_row - normal, later[0].features, later[0].changes[0].kind


def trials(name: str, streams: list[Any], normal: int, feature: object = None) -> list[object]:
    early, delays, features, kinds = zip(*(outcome(X, normal) for X in streams), strict=True)
    caught = [delay for delay in delays if delay is not None]
    first = sum(each[:1] == [feature] for each in features) if feature is not None else ""
    spread = [int(np.median(caught)), max(caught)] if caught else ["", ""]
    return [name, sum(early), f"{len(caught)} of {len(streams)}", *spread, first, max(sorted(kinds), key=kinds.count)]


TRIALS = ["Change", "Early", "Caught", "Median delay", "Longest", "Named first", "Kind"]


def servers(data: Path) -> None:
    def row(family: str) -> list[object]:
        files = [(flagged(X)[start:], incident[start:]) for X, incident, start in server_files(data, family)]
        return [family, *incident_scores(files)]

    header = ["Servers", "Incident F1", "Caught", "False episodes", "Normal rows inside"]
    table("Drift on real servers", header, map(row, ("asd", "smd")))


def plant(data: Path) -> None:
    def rows() -> Iterator[list[object]]:
        for fault, X in plant_faults(data).items():
            early, delay, features, _ = outcome(X, FAULT_START)
            yield [fault, early, delay, ", ".join(features[:4])]

    table("Drift on Tennessee Eastman", ["Fault", "Early", "Delay", "First features"], rows())


def adult(data: Path) -> None:
    shuffles = [adult_incidents(data, seed) for seed in SEEDS]
    rows = (trials(name, [each[name][1] for each in shuffles], 8000, field) for name, (field, _) in shuffles[0].items())
    table("Drift on Adult, after 8,000 rows; ten shuffles", TRIALS, rows)


def independent(_: Path) -> None:
    changes: dict[str, Callable[[np.random.Generator, Array], Array | float]] = {
        "Shift of 4 sigma": lambda _, x: x + 4,
        "Shift of 1 sigma": lambda _, x: x + 1,
        "Shift of 0.25 sigma": lambda _, x: x + 0.25,
        "Half the spread": lambda _, x: x / 2,
        "Rate of 2% to 10%": lambda rng, x: 1.0 * (rng.random(len(x)) < 0.1),
        "Ramp of 0.001 sigma a row": lambda _, x: x + 0.001 * np.arange(len(x)),
        "Null": lambda _, x: np.nan,
        "Stuck": lambda _, x: x[0],
        "Broken relation": lambda rng, x: rng.permutation(x),
        "Two modes, same mean and spread": lambda rng, x: 0.95 * np.sign(x) + 0.31 * rng.normal(size=len(x)),
    }

    def stream(name: str, normal: int, seed: int) -> Array:
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(normal + 3000, 20))
        if "Rate" in name:
            X[:, 3] = rng.random(len(X)) < 0.02
        if "relation" in name:
            X[:, :6] += 3 * rng.normal(size=(len(X), 1))
        X[normal:, 3] = changes[name](rng, X[normal:, 3])
        return X

    for normal in (2000, 8000):
        rows = (trials(name, [stream(name, normal, seed) for seed in SEEDS], normal, 3) for name in changes)
        table(f"Drift in one of 20 features of independent records, after {normal:,} rows", TRIALS, rows)


def news(data: Path) -> None:
    with np.load(data / "news-embeddings.npz") as arrays:
        known, unseen = np.split(arrays["X"].astype(np.float32), [4096])

    def stream(share: float, seed: int) -> Array:
        rng = np.random.default_rng(seed)
        past, later = np.split(rng.permutation(known), [3072])
        return np.vstack([past, np.where(rng.random((1024, 1)) < share, rng.permutation(unseen), later)])

    rows = (trials(f"{share:.0%}", [stream(share, seed) for seed in SEEDS], 3072) for share in (1, 0.3, 0))
    table("Drift in news embeddings, by the share of an unseen topic, after 3,072 rows", TRIALS, rows)


def fleet(data: Path) -> None:
    rows = np.loadtxt(data / "turbofan.txt.gz")
    engine, cycle = rows[:, 0].astype(np.int32), rows[:, 1]
    age = cycle / np.bincount(engine)[engine]

    def records(which: Flags) -> Records:
        keys = [str(number) for number in range(engine.max() + 1)]
        series, offsets = Membership(engine[which], cycle[which] == 1, keys), np.flatnonzero(which)
        return Records(tuple(f"s{j}" for j in range(24)), rows[which, 2:], offsets, cycle[which], series=series)

    def row(name: str, reference: Flags) -> list[object]:
        detector: Detector = Reference(Options(), [records(reference)]).detector()
        detector.add(records(cycle > 0))
        ages = np.array(list({each.key: age[each.alarm.offset] for each in reversed(detector.episodes())}.values()))
        return [name, int(np.sum(ages < 1)), int(np.sum(ages < 1 / 3)), f"{np.median(ages):.0%}"]

    references = {f"Each engine's first {count} cycles": cycle <= count for count in (20, 30, 50)}
    references["The same 50 of half the engines"] = (cycle <= 50) & (engine <= 50)
    header = ["Reference", "Alarm before failure", "In their first third", "Median share of life"]
    table("Drift in 100 turbofans, each a series", header, (row(*each) for each in references.items()))


def steady(_: Path) -> None:
    def row(name: str) -> list[object]:
        shape, turn, options = steady_streams()[name]
        count = 0
        for seed in range(20):
            episodes = DriftMonitor(**options).fit(shape(np.random.default_rng(seed), 50_000)).episodes_
            count += sum(episode.first_row > turn for episode in episodes)
        return [name, count]

    title = "False episodes in a million steady records of 20 features: 20 streams of 50,000"
    table(title, ["Stream", "Episodes"], map(row, steady_streams()))


def peers(data: Path) -> None:
    import drift_peers

    drift_peers.compare(data, lambda X, _: flagged(pd.DataFrame(X)))


def speed(data: Path) -> None:
    import drift_peers

    drift_peers.race(data)


PARTS = {part.__name__: part for part in (servers, plant, adult, independent, news, fleet, steady, peers, speed)}


def report(data: Path) -> None:
    for part in PARTS.values():
        part(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="which parts to run; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()}")
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.data)


if __name__ == "__main__":
    main()
