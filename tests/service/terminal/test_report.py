import io

import pytest
from rich.console import Console
from rich.text import Text

from eigenstream_service.feed.board import Board
from eigenstream_service.terminal.live import screen
from eigenstream_service.terminal.report import report
from tests.support.results import START, importance, pca

NAMES = [f"sensor_{index}" for index in range(40)]
ALARM = {"alarm": True, "score": 3.5, "features": ["sensor_39"], "records": 200}


def printed(renderable, width=100, encoding="utf-8"):
    output = io.TextIOWrapper(io.BytesIO(), encoding, "replace")
    Console(file=output, width=width).print(renderable)
    output.seek(0)
    return output.read()


def test_the_report_ranks_and_says_what_was_left_out():
    result = importance(
        ignored={"id": "an id", "note": "text", "city": "text"},
        warnings=["Mind the gaps."],
        dead_letters={"not_json": 1200},
        missing_ratio=[0, 0.25, 0],
    )
    text = printed(report(result, pca(drift=ALARM), top=2))
    rows = [line.split() for line in text.splitlines()]
    assert [row[:3] for row in rows[3:6]] == [["1", "c", "64.3%"], ["2", "b", "28.6%"], ["and", "1", "more"]]
    for fact in ("25% missing", "note, city: text", "Mind the gaps.", "1,200 not_json", "alarm: sensor_39"):
        assert fact in text


@pytest.mark.parametrize(("status", "advice"), [("warming_up", "10 effective"), ("no_structure", "center")])
def test_without_a_ranking_the_report_explains_instead(status, advice):
    text = printed(report(importance(status=status)), width=300)
    assert advice in text
    assert "Importance" not in text


def test_a_stream_with_no_features_has_a_report():
    assert "0 features" in printed(report(importance([], status="warming_up"), pca([])))


def test_names_cannot_drive_the_terminal_wherever_they_appear():
    name = "[red]\x1b[2J\x9b\n\u202e:smile:"
    result = importance([name], ignored={name: name}, warnings=[name], dead_letters={name: 1})
    text = printed(report(result, pca([name], drift=ALARM | {"features": [name]})), width=200)
    assert text.count(r"[red]\x1b[2J\x9b\n\u202e:smile:") == 8
    assert text.replace("\n", "").isprintable()


def test_a_narrow_terminal_shortens_names_and_bars_but_no_number():
    assert "100.0%" in printed(report(importance(["long" * 30])), width=40)


def test_an_ascii_terminal_gets_ascii_bars():
    assert "#####" in printed(report(importance(["a", "long" * 30]), pca()), encoding="ascii")


@pytest.mark.parametrize("height", [15, 24, 40, 80])
def test_the_live_screen_fits_the_terminal_and_keeps_the_alarm(height):
    board, now = Board(), START.timestamp()
    board.take(importance(NAMES, ignored={"id": "an id"}), now)
    board.take(pca(NAMES, drift=ALARM), now)
    text = printed(screen(Console(width=80, height=height), board, now, Text("heading")), width=80)
    assert len(text.splitlines()) < height
    assert "drifting" in text
    assert ("Drift alarm" in text) == (height >= 24)
    assert ("an id" in text) == (height >= 40)
