"""Drift from records to messages, with no broker."""

import numpy as np
import pytest

from eigenstream_service.analyses import drift
from eigenstream_service.analyses.drift import DriftAnalysis
from eigenstream_service.files.reference import read_reference
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.pipeline import PipelineSettings
from tests.support.pipeline import feed, merged, messages, restored

SETTINGS = PipelineSettings()


def readings(n, seed=0, faulty=(), **more):
    """`a` is 10 sigma high in the rows `faulty`."""
    values = np.random.default_rng(seed).normal(size=(n, 3))
    values[list(faulty), 0] += 10
    return [dict(zip("abc", row, strict=True)) | more for row in values.round(3).tolist()]


def partition(values, settings=SETTINGS, start=0, **more):
    """One record a second."""
    return feed(Partition(settings, **more), values, timestamps=1000 * (start + np.arange(len(values))))


def go_on(part, values):
    return feed(part, values, timestamps=1000 * (part.next_offset + np.arange(len(values))))


def test_an_episode_is_published_when_it_opens_when_its_features_change_and_when_it_ends():
    values = readings(2000, faulty=range(1000, 1500))
    values[1250:1500] = [each | {"b": each["b"] - 10} for each in values[1250:1500]]
    part, analysis, sent = Partition(SETTINGS), DriftAnalysis(SETTINGS), []
    for start in range(0, 2000, 100):
        sent += analysis.messages(merged(go_on(part, values[start : start + 100]))).values()
    assert [(each.outcome, each.features) for each in sent] == [
        ("open", ["a"]),
        ("open", ["a", "b"]),
        ("recovered", ["a", "b"]),
    ]
    assert len({each.id for each in sent}) == 1
    assert (sent[-1].started.timestamp(), sent[-1].ended.timestamp(), sent[-1].offsets) == (
        1000,
        pytest.approx(1499, abs=8),
        {"0": 1000},
    )

    again = DriftAnalysis(SETTINGS)
    again.resume({sent[-1].id: sent[-1]})
    assert again.messages(merged(part)) == {}


def test_a_backlog_gives_what_a_run_with_restarts_gives():
    values = [each | {"site": "ab"[n % 2]} for n, each in enumerate(readings(1500, faulty=range(1000, 1100)))]
    part = Partition(SETTINGS)
    for start, stop in [(0, 9), (9, 20), (20, 1002), (1002, 1050), (1050, 1500)]:
        part = restored(go_on(part, values[start:stop]), SETTINGS)
    backlog = merged(partition(values))
    assert len(drift.episodes(backlog)) == 1
    assert drift.episodes(merged(part)) == drift.episodes(backlog)
    assert drift.current_drift(merged(part)) == drift.current_drift(backlog)


def test_a_change_in_every_partition_is_one_episode_whichever_is_read_first():
    parts = [partition(readings(1500, seed, range(1000 + 5 * seed, 1200))) for seed in range(3)]
    [episode] = drift.episodes(merged(*parts))
    assert (episode.offsets, episode.outcome) == ({"0": 1000, "1": 1005, "2": 1010}, "recovered")
    behind = [partition(readings(500, seed)) for seed in range(2)]
    assert [each.id for each in drift.episodes(merged(*behind, parts[2]))] == [episode.id]


def test_changes_at_different_times_are_different_episodes():
    parts = [partition(readings(2000, seed, range(start, start + 50))) for seed, start in enumerate((1500, 1000))]
    found = drift.episodes(merged(*parts))
    assert [each.offsets for each in found] == [{"1": 1000}, {"0": 1500}]
    assert found[0].id != found[1].id != drift.episodes(merged(*parts), generation=1)[1].id


def test_an_episode_that_turns_out_to_be_part_of_another_is_withdrawn():
    twice = partition(readings(2000, 0, [*range(1000, 1050), *range(1500, 1550)]))
    analysis = DriftAnalysis(SETTINGS)
    first, second = analysis.messages(merged(twice, partition(readings(500, 1))))
    sent = analysis.messages(merged(twice, partition(readings(2000, 1, range(1000, 1600)))))
    assert (sent[second], list(sent[first].offsets)) == (None, ["0", "1"])


def test_what_was_open_at_a_reset_is_withdrawn():
    before = DriftAnalysis(SETTINGS).messages(merged(partition(readings(1100, faulty=range(1000, 1100)))))
    after = DriftAnalysis(SETTINGS, generation=1)
    after.resume(before)
    assert after.messages(merged(partition(readings(100)))) == dict.fromkeys(before) != {}


def test_the_snapshot_says_how_things_stand():
    assert drift.current_drift(merged(partition(readings(100)))) is None
    calm = drift.current_drift(merged(partition(readings(1000))))
    assert (calm.alarm, calm.features, sorted(calm.scores), sorted(calm.histograms)) == (False, [], [*"abc"], [*"abc"])
    stream = merged(partition(readings(1100, faulty=range(1000, 1100))))
    off = drift.current_drift(stream)
    assert (off.alarm, off.features, off.open_episodes, off.score) == (True, ["a"], 1, pytest.approx(11, abs=1.5))
    trace = drift.score_trace(stream)
    assert (trace[0][0], trace[-1][1], {last >= 1000 for _, last, score in trace if score > 1}) == (0, 1099, {True})


def test_each_series_stands_by_itself():
    settings = PipelineSettings(by=("pump",))
    good, bad = readings(700, 1, pump="good"), readings(700, 2, range(600, 700), pump="bad")
    stream = merged(partition([each for pair in zip(good, bad, strict=True) for each in pair], settings), by=("pump",))
    assert {key: each.alarm for key, each in drift.series_drift(stream).items()} == {"good": False, "bad": True}
    assert (drift.alarmed_series(stream), list(drift.series_drift(stream, ["good", "gone"]))) == ({"bad"}, ["good"])


def test_a_categorical_field_is_blamed_once_under_its_own_name():
    sites = np.random.default_rng(0).choice(["north", "south"], 1000).tolist() + ["north"] * 300
    values = [each | {"site": site} for each, site in zip(readings(1300), sites, strict=True)]
    stream = merged(partition(values, PipelineSettings(categorical=("site",))), categorical=("site",))
    assert [each.features for each in drift.episodes(stream)] == [["site"]]


def test_with_drift_off_nothing_is_kept():
    part = partition(readings(1100, faulty=range(1000, 1100)), PipelineSettings(drift="off"))
    assert "drift" not in part.sections()
    assert (drift.episodes(merged(part)), drift.current_drift(merged(part))) == ([], None)


@pytest.fixture
def judged(tmp_path):
    """Settings with a reference whose columns are in another order, and which has a label as well."""
    path = tmp_path / "training.csv"
    path.write_text(
        "c,b,a,won\n" + "".join(f"{r['c']},{r['b']},{r['a']},{int(r['a'] > 1)}\n" for r in readings(1000, 9))
    )
    settings = PipelineSettings(reference=path)
    return settings, read_reference(settings)


def test_a_field_that_only_the_reference_has_is_a_warning_and_one_that_is_null_is_an_episode(judged):
    settings, reference = judged
    part = partition(readings(500), settings, reference=reference)
    assert drift.episodes(merged(part)) == []
    assert any("won" in warning for warning in messages(part)[0]["warnings"])
    [episode] = drift.episodes(merged(partition(readings(500, b=None), settings, reference=reference)))
    assert [(each.feature, each.kind) for each in episode.changes] == [("b", "missing")]


def test_a_reference_lasts_through_a_restart_and_its_episodes_end_if_it_is_taken_away(judged):
    settings, reference = judged
    values = readings(400, faulty=range(400))
    part = partition(values[:200], settings, reference=reference)
    again = go_on(Partition(settings, None, part.progress, part.sections(), reference=reference), values[200:])
    assert drift.episodes(merged(again)) == drift.episodes(merged(partition(values, settings, reference=reference)))
    without = go_on(restored(again, SETTINGS), values)
    assert [(each.offsets, each.outcome) for each in drift.episodes(merged(without))] == [({"0": 0}, "accepted")]
