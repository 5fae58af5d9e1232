import csv
import io

import msgspec
import numpy as np
import pytest

from eigenstream_service.feed.board import Board
from eigenstream_service.web.tables import importance_csv, pca_csv
from eigenstream_service.web.view import Query, view
from tests.support.results import START, importance, pca


def seen(*results, **query):
    board = Board()
    for result in results:
        board.take(result, START.timestamp())
    return view(board, Query(**query), START.timestamp())


def names(count):
    return [f"Sensor_{index}" for index in range(count)]


def test_a_search_matches_every_word_in_any_case_and_keeps_the_true_ranks():
    ranking = seen(importance(names(30)), search=" sensor  9")["ranking"]
    found = [(row["rank"], row["name"]) for row in ranking["rows"]]
    assert found == [(1, "Sensor_29"), (11, "Sensor_19"), (21, "Sensor_9")]


@pytest.mark.parametrize(("page", "first_rank"), [(-3, 1), (1, 16), (10**30, 31)])
def test_a_page_out_of_range_is_the_nearest_one(page, first_rank):
    assert seen(importance(names(40)), page=page)["ranking"]["rows"][0]["rank"] == first_rank


def test_a_picked_feature_that_has_gone_is_not_charted():
    assert seen(importance(), charted=["gone", "a"])["ranking"]["charted"] == ["a"]


def test_the_heat_map_gives_rows_to_every_strong_axis_in_order():
    axes = np.kron(np.eye(3), np.full(100, 0.1))
    snapshot = pca(names(300), components=axes.tolist(), explained_variance=[81, 49, 36])
    loadings = np.array(seen(snapshot)["pca"]["loadings"])
    homes = loadings.argmax(axis=1).tolist()
    assert homes == sorted(homes)
    assert np.bincount(homes).min() >= 2
    assert loadings.max() == pytest.approx(0.9)


@pytest.mark.parametrize("query", [{}, {"search": "nothing like it"}])
@pytest.mark.parametrize("width", [0, 1, 32_768])
def test_the_view_is_small_at_any_width(width, query):
    assert len(msgspec.json.encode(seen(importance(names(width)), pca(names(width)), **query))) < 12_000


def rows(text):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"))))


def test_the_importance_table_is_ranked_and_exact():
    result = importance(spikes={"c": 2}, selected_features=["b"])
    assert rows(importance_csv(result))[:3] == [
        ["feature", "rank", "importance", "missing_ratio", "spikes", "selected"],
        ["c", "1", repr(9 / 14), "0.0", "2", ""],
        ["b", "2", repr(4 / 14), "0.0", "0", "1"],
    ]


def test_the_pca_table_holds_each_axis_as_a_column():
    numbers = np.array([row[3:] for row in rows(pca_csv(pca()))[1:]], float)
    assert numbers.T.tolist() == pca().components


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@a", "\t=1", "\r=1", " =1", "\uff1d1", "007", "1-2"])
def test_a_name_that_a_spreadsheet_would_interpret_is_marked_as_text(name):
    for table in (importance_csv(importance([name])), pca_csv(pca([name]))):
        assert rows(table)[1][0] == f"'{name}"


def test_a_name_with_separators_stays_in_its_cell():
    assert '\r\n"größe;=1,""x""",1,' in importance_csv(importance(['größe;=1,"x"']))
