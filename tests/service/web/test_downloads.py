import csv
import io

import numpy as np
import pytest

from eigenstream_service.web import parts
from eigenstream_service.web.downloads import importance_csv, pca_csv
from tests.support.results import feed_of, importance, pca, target


def rows(text):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"))))


def columns(text):
    return {heading: cells for heading, *cells in zip(*rows(text), strict=True)}


def test_the_importance_table_is_ranked_and_exact():
    copies = {"c": {"of": ["b"], "r2": 1}}
    result = importance(spikes={"c": 2}, selected_features=["b"], selected_explained=[0.9], redundant=copies)
    assert rows(importance_csv(result))[:3] == [
        ["feature", "rank", "importance", "missing_ratio", "spikes", "selected", "selected_explained", "copy_of"],
        ["c", "1", repr(9 / 14), "0.0", "2", "", "", "b"],
        ["b", "2", repr(4 / 14), "0.0", "0", "1", "0.9", ""],
    ]


def test_without_a_ranking_the_table_has_no_selection_either():
    table = columns(importance_csv(importance(status="no_structure")))
    assert table["selected"] == table["rank"] == ["", "", ""]


def test_a_category_that_predicts_the_target_gets_a_row():
    table = columns(importance_csv(importance(target=target(["city", "a"]))))
    assert table["feature"] == ["c", "b", "a", "city"]
    assert table["target_rank"] == ["", "", "2", "1"]


def test_the_pca_table_holds_the_pages_loadings_and_explained_variance():
    table, shown = columns(pca_csv(pca())), parts.pca(feed_of(pca()).results)["axes"]
    for name, loadings in zip(shown["names"], shown["loadings"], strict=True):
        assert [float(table[f"pc{axis}"][table["feature"].index(name)]) for axis in (1, 2, 3)] == loadings
    assert np.array(table["pc2_weight"], float).tolist() == pca().components[1]
    assert table["pc2_explained_variance_ratio"] == ["0.25"] * 3


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@a", "\t=1", "\r=1", " =1", "\uff1d1", "007", "1-2"])
def test_a_name_that_a_spreadsheet_would_interpret_is_marked_as_text(name):
    for table in (importance_csv(importance([name])), pca_csv(pca([name]))):
        assert rows(table)[1][0] == f"'{name}"


def test_a_name_with_separators_stays_in_its_cell():
    assert '\r\n"größe;=1,""x""",1,' in importance_csv(importance(['größe;=1,"x"']))
