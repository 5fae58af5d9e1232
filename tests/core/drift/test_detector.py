"""What only a detector has, and not DriftMonitor: series, columns that come late, and categories that go."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from eigenstream.drift import history, saved
from eigenstream.drift.detector import Detector, Options
from eigenstream.drift.records import Membership, Records, Texts
from eigenstream.drift.reference import Reference


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def records(values, slots=None, **more):
    n, series = len(values), None
    if slots is not None:
        first = np.zeros(n, bool)
        first[np.unique(slots, return_index=True)[1]] = True
        series = Membership(slots.astype(np.int32), first, [f"p{slot}" for slot in range(slots.max() + 1)])
    names = tuple(f"x{j}" for j in range(values.shape[1]))
    return Records(names, values, np.arange(n), np.arange(n) * 1.0, series=series, **more)


def part(whole, start, stop):
    rows, series = slice(start, stop), whole.series
    return replace(
        whole,
        values=whole.values[rows],
        offsets=whole.offsets[rows],
        times=whole.times[rows],
        categories={name: Texts(codes[rows], texts) for name, (codes, texts) in whole.categories.items()},
        series=series and Membership(series.slots[rows], series.first[rows], series.keys),
    )


def run(*pieces, detector=None):
    detector = detector or Detector(Options())
    for piece in pieces:
        detector.add(piece)
    return detector


def told(detector):
    return [(each.key, each.changes[0].feature, each.changes[0].kind, each.outcome) for each in detector.episodes()]


def pumps(rng, slots):
    """Each pump has levels, spreads and couplings of its own. Also gives each row's spreads."""
    own = np.random.default_rng(1)
    level, spread = own.normal(0, 100, (60, 5))[slots], own.lognormal(0, 2, (60, 5))[slots]
    coupling = own.uniform(-0.9, 0.9, (60, 5))[slots]
    z = coupling * rng.normal(size=(len(slots), 1)) + np.sqrt(1 - coupling**2) * rng.normal(size=(len(slots), 5))
    return level + spread * z, spread


def troubled_fleet(rng):
    slots = np.concatenate([rng.integers(50, size=30_000), rng.integers(1, 51, size=25_000)])
    values, spread = pumps(rng, slots)
    late = np.arange(len(slots)) >= 30_000
    values[:, 2] += 6 * spread[:, 2] * (late & (slots == 7))
    values[late & (slots == 9), 4] = values[slots == 9, 4][0]
    return records(values, slots)


def test_a_pump_that_shifts_sticks_or_falls_silent_is_named_and_one_that_joins_is_not(rng):
    assert sorted(told(run(troubled_fleet(rng)))) == [
        ("p0", None, "silent", "open"),
        ("p7", "x2", "level", "open"),
        ("p9", "x4", "stuck", "open"),
    ]


def test_a_fleets_state_does_not_depend_on_cuts_copies_or_saving(rng):
    whole, detector = troubled_fleet(rng), Detector(Options())
    for start, stop in pairwise([0, 7, *np.sort(rng.integers(8, 55_000, 8)), 55_000]):
        detector.copy().add(part(whole, start, start + 99))
        detector, _ = saved.from_bytes(saved.to_bytes(run(part(whole, start, stop), detector=detector)), Options())
    assert saved.to_bytes(detector) == saved.to_bytes(run(whole))


def test_silence_ends_when_the_series_sends_again_and_is_accepted_if_it_never_does(rng):
    slots = np.concatenate([np.tile([0, 1, 2], 100), np.tile([0], 500), np.tile([0, 1], 7000)])
    detector = run(records(rng.normal(size=(len(slots), 2)), slots))
    assert told(detector) == [("p1", None, "silent", "recovered"), ("p2", None, "silent", "accepted")]
    assert (detector.episodes()[0].first.offset, detector.episodes()[0].last.offset) == (298, 801)


def test_series_that_come_one_after_another_or_beside_a_backfill_are_not_silent(rng):
    assert told(run(records(rng.normal(size=(6000, 2)), np.arange(6000) // 200))) == []
    slots = np.concatenate([np.tile([0, 1], 100), np.tile([2], 2000), np.tile([0, 1], 10)])
    times = np.cumsum(slots != 2) * 1.0
    assert told(run(replace(records(rng.normal(size=(len(slots), 2)), slots), times=times))) == []


def test_a_series_that_takes_over_a_slot_starts_afresh(rng):
    values = rng.normal(size=(1000, 3))
    values[900:] += 20
    old = records(values, np.zeros(1000, int))
    new = replace(old, values=rng.normal(size=(1000, 3)) - 500, series=old.series._replace(keys=["new"]))
    assert [(each.key, each.outcome) for each in run(old, new).episodes()] == [("p0", "accepted")]


@pytest.mark.parametrize("absent", [np.nan, 0.0])
def test_it_makes_no_difference_when_a_late_column_is_first_named(rng, absent):
    values = rng.normal(size=(3000, 40))
    values[:1000, 10:] = absent
    values[2500:, 30] += 9
    whole = records(values, sparse=(np.arange(40) >= 10) & (absent == 0))
    narrow = replace(part(whole, 0, 990), names=whole.names[:10], values=values[:990, :10], sparse=None)
    assert told(run(whole)) == [(None, "x30", "level", "open")]
    assert run(narrow, part(whole, 990, 3000)).episodes() == run(whole).episodes()


def test_a_category_that_turns_out_to_be_free_text_is_not_missed(rng):
    note = Texts(rng.integers(3, size=2000, dtype=np.int32), ["a", "b", "c"])
    whole = records(rng.normal(size=(2000, 2)), categories={"note": note})
    assert told(run(part(whole, 0, 1000), replace(part(whole, 1000, 2000), categories={}))) == []


def test_a_short_reference_for_each_series_judges_it_by_its_own_level(rng):
    slots = np.tile(np.arange(40), 200)
    values, spread = pumps(rng, slots)
    values[:, 0] += 8 * spread[:, 0] * ((slots == 3) & (np.arange(8000) > 6000))
    whole = records(values, slots)
    detector = Reference(Options(), [part(whole, 0, 1000), part(whole, 1000, 2000)]).detector()
    assert told(run(whole, detector=detector)) == [("p3", "x0", "level", "open")]


def test_old_episodes_lose_their_histograms_and_then_are_forgotten(rng, monkeypatch):
    monkeypatch.setattr(history, "MAX_ENDED", 5)
    monkeypatch.setattr(history, "PICTURED", 2)
    values = rng.normal(size=(5000, 2))
    values[(np.arange(5000) > 999) & (np.arange(5000) % 500 < 10), 0] += 20
    kept = run(records(values)).episodes()
    assert [(each.ordinal, bool(each.changes[0].histogram)) for each in kept] == [(n, n > 5) for n in range(3, 8)]
