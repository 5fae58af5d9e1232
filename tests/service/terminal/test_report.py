import io

import pytest
from rich.console import Console
from rich.text import Text

from eigenstream_service.files.report import report as file_report
from eigenstream_service.files.results import FileResults
from eigenstream_service.terminal import report as whole
from eigenstream_service.terminal.live import screen
from eigenstream_service.terminal.text import printable
from tests.support.results import START, drift, episode, feed_of, importance, pca, series, target

NAMES = [f"sensor_{index}" for index in range(40)]


def report(*messages, top=20):
    return whole.report(feed_of(*messages).results, top)


def printed(renderable, width=100, encoding="utf-8"):
    output = io.TextIOWrapper(io.BytesIO(), encoding, "replace")
    Console(file=output, width=width).print(renderable)
    output.seek(0)
    return output.read()


def test_the_report_ranks_and_says_what_was_left_out():
    result = importance(
        ignored={"id": "an id", "note": "text", "city": "text"},
        ignored_count=250,
        roles={"id": {"role": "id", "reason": "no value repeats"}},
        markers={"a": {"value": -9999, "count": 1200}},
        warnings=["Give --by device."],
        dead_letters={"not_json": 1200},
        missing_ratio=[0, 0.25, 0],
    )
    text = printed(report(result, pca(), top=2))
    rows = [line.split() for line in text.splitlines()]
    assert [row[:3] for row in rows[1:4]] == [["1", "c", "64.3%"], ["2", "b", "28.6%"], ["and", "1", "more"]]
    facts = ("25% missing", "note, city: text", "id: no value repeats", "and 247 more fields", "1,200 not_json")
    for fact in (*facts, "-9999 means no reading in a (1,200)", "Give --by device."):
        assert fact in text


def test_the_selection_stops_at_99_percent_and_copies_are_named():
    copies = {"a": {"of": ["b"], "r2": 1}, "d": {"of": ["b", "c"], "r2": 0.995}}
    result = importance("abcd", selected_features=list("cba"), selected_explained=[0.7, 0.9985, 1], redundant=copies)
    assert "These 2 of 4 keep 99% of the variance: c, b\n  a is a copy of b" in printed(report(result))
    assert "d follows from b, c" in printed(report(result))


@pytest.mark.parametrize(
    ("running", "verdict"),
    [([0.8, 0.96, 1], "These 2 of 3 keep 96%"), ([0.4, 0.7, 1], "All 3 together keep 100%"), ([1] * 3, "This 1 of 3")],
)
def test_the_selection_settles_for_less_where_99_percent_takes_every_feature(running, verdict):
    assert verdict in printed(report(importance(selected_explained=running)))


def test_a_target_is_ranked_first_unless_nothing_predicts_it():
    text = printed(report(importance(target=target())))
    assert (
        text.index("Predicts price") < text.index("These 2 of 3 predict price with R² 0.80: a, b") < text.index("Moves")
    )
    text = printed(report(importance(target=target(status="no_structure"))))
    assert "Nothing predicts price" in text
    assert "Predicts" not in text


def test_axes_that_are_noise_are_left_out():
    text = printed(report(importance(), pca(n_significant=1)))
    assert "50.0%" in text
    assert "25.0%" not in text


def test_episodes_say_when_where_and_how_and_series_come_worst_first():
    episodes = episode("1", 5, 65, key="calm"), episode("2", 70, key="wild", features=["c"])
    text = printed(report(importance(), *episodes, series("calm"), series("wild", score=6)))
    assert "Drift alarm in wild since 2026-01-01 00:01:10 UTC: c" in text
    assert "calm, 2026-01-01 00:00:05 to 00:01:05 UTC, score 6: recovered" in text
    assert "b  mean rose from 1.25 to 4.5" in text
    assert text.index("2 series") < text.rindex("wild") < text.rindex("calm")


@pytest.mark.parametrize("timed", [False, True])
def test_a_files_episodes_go_by_row_and_by_time_only_if_it_has_any(timed):
    keyed, trace = {"drift": {"first": episode(started=499, ended=799)}}, [(0, 498, 0.2), (499, 799, 6), (800, 999, 0)]
    text = printed(file_report("x.csv", FileResults(importance(), pca(drift=drift()), keyed, trace, timed), 5))
    assert "rows 500 to 800" in text
    assert "▁▅" in text
    assert ("2026" in text) == timed


@pytest.mark.parametrize(("status", "advice"), [("warming_up", "10 effective"), ("no_structure", "center")])
def test_without_a_ranking_the_report_explains_instead(status, advice):
    text = printed(report(importance(status=status)), width=300)
    assert advice in text
    assert "Importance" not in text


def test_a_stream_with_no_features_has_a_report():
    assert "No usable records" in printed(report(importance([], status="warming_up"), pca([])))


def test_names_cannot_drive_the_terminal_wherever_they_appear():
    name = "[red]\x1b[2J\x9b\n\u202e:smile:"
    fields = {"ignored": {name: name}, "warnings": [name], "dead_letters": {name: 1}}
    fields |= {"redundant": {name: {"of": [name], "r2": 1}}, "target": target([name], name=name)}
    messages = importance([name], **fields), pca([name]), episode(key=name, features=[name]), series(name, [name])
    text = printed(report(*messages), width=200)
    assert text.count(r"[red]\x1b[2J\x9b\n\u202e:smile:") == 19
    assert text.replace("\n", "").isprintable()


def test_joiners_are_kept_where_a_script_needs_them():
    needed = "\U0001f469\u200d\U0001f527 \u0645\u06cc\u200c\u0631\u0648\u062f"
    assert printable(f"{needed} a\u200db") == needed + r" a\u200db"


def test_a_long_name_keeps_its_end():
    assert "_two" in printed(report(importance(["long" * 12 + "_one", "long" * 12 + "_two"], selected_features=[])))


def test_a_narrow_terminal_wraps_names_and_shortens_bars_but_no_number():
    assert "100.0%" in printed(report(importance(["long" * 30])), width=40)


def test_an_ascii_terminal_gets_ascii_bars():
    assert "#####" in printed(report(importance(["a", "long" * 30]), pca()), encoding="ascii")


@pytest.mark.parametrize("height", [15, 24, 40, 80])
@pytest.mark.parametrize("suffix", ["", "_long" * 12])
def test_the_live_screen_fits_the_terminal_and_keeps_the_alarm(height, suffix):
    names = [name + suffix for name in NAMES]
    feed = feed_of(importance(names, ignored={"id": "an id"}), pca(names), episode(features=names[-1:]))
    text = printed(screen(Console(width=80, height=height), feed, START.timestamp(), Text("heading")), width=80)
    assert len(text.splitlines()) < height
    assert "drifting" in text
    assert "Drift alarm" in text or height < 24
    assert "an id" in text or height < 80
