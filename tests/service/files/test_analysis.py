import json

import numpy as np
import pytest
from rich.console import Console

from eigenstream_service.errors import UserError
from eigenstream_service.files.report import report
from tests.support.files import NAMES, analysed, csv_text, sample, saved
from tests.support.service import eigenstream

VALUES = sample(300)


def shifted(rows, at):
    """Eight steady columns, of which x5 jumps by four deviations at row `at`, counted from 0."""
    random = np.random.default_rng(2)
    values = random.normal(size=(rows, 8))
    values[:, :3] += 2 * random.normal(size=(rows, 1))
    values[at:, 5] += 4
    return csv_text(values, [f"x{index}" for index in range(8)])


def test_a_table_and_json_lines_both_give_numpys_pca(tmp_path):
    lines = "".join(json.dumps(dict(zip(NAMES, row, strict=True))) + "\n" for row in VALUES.tolist())
    for path in (saved(tmp_path, csv_text(VALUES)), saved(tmp_path, lines, "data.jsonl")):
        pca = analysed(path, scaling="center").pca
        assert (pca.features, pca.records, pca.offsets) == (NAMES, 300, {"0": 300})
        np.testing.assert_allclose(pca.mean, VALUES.mean(axis=0))
        np.testing.assert_allclose(pca.explained_variance, np.linalg.eigvalsh(np.cov(VALUES.T))[::-1])


def test_a_half_life_and_a_weight_column_give_the_weights_written_out(tmp_path):
    random = np.random.default_rng(1)
    times, weights = 1.7e9 + random.permutation(300), random.integers(1, 5, 300)
    text = csv_text(np.column_stack([times, weights, VALUES]), ["clock", "w", *NAMES])
    pca = analysed(saved(tmp_path, text), time_field="clock", half_life="1m", weight_field="w").pca
    assert pca.features == NAMES
    np.testing.assert_allclose(pca.mean, np.average(VALUES, 0, weights * 2 ** ((times - times.max()) / 60)))


def test_drift_is_placed_at_its_rows_and_named(tmp_path):
    [episode] = analysed(saved(tmp_path, shifted(3000, at=2000))).as_json()["drift_episodes"]
    assert 2001 - 16 <= episode["first_row"] <= 2001 + 4
    assert 2001 <= episode["alarm_row"] <= 2100
    assert (episode["last_row"], episode["outcome"], episode["features"]) == (3000, "open", ["x5"])


def test_a_long_steady_file_has_no_drift_and_a_short_trace(tmp_path):
    results = analysed(saved(tmp_path, shifted(60_000, at=60_000)))
    assert not results.episodes
    assert 20 < len(results.drift_trace) < 2000


def test_a_reference_shows_a_change_that_was_there_from_the_first_row(tmp_path):
    today = saved(tmp_path, shifted(1000, at=0))
    assert not analysed(today).episodes
    [episode] = analysed(today, reference=saved(tmp_path, shifted(2000, at=2000), "training.csv")).episodes
    assert episode.features == ["x5"]
    assert episode.alarm_offsets["0"] < 100


def test_a_reference_need_not_have_the_fields_that_only_the_stream_has(tmp_path):
    header, *lines = shifted(1000, at=1000).splitlines()
    log = "".join(
        json.dumps(
            {
                "when": 1.7e9 + n,
                "w": 2,
                "model": "a",
                **dict(zip(header.split(","), json.loads(f"[{line}]"), strict=True)),
            }
        )
        + "\n"
        for n, line in enumerate(lines)
    )
    flags = {"time_field": "when", "weight_field": "w", "where": "model=a", "half_life": "1h"}
    training = saved(tmp_path, shifted(2000, at=2000), "training.csv")
    results = analysed(saved(tmp_path, log, "log.jsonl"), reference=training, **flags)
    assert results.pca.drift is not None
    assert not results.episodes


@pytest.mark.parametrize(("text", "message"), [(None, "cannot read"), ("a,b\n1,2\n3,5\n", "at least")])
def test_a_reference_that_cannot_serve_is_named(tmp_path, text, message):
    reference = saved(tmp_path, text, "training.csv") if text else tmp_path / "training.csv"
    with pytest.raises(UserError, match=f"--reference.*{message}"):
        analysed(saved(tmp_path, csv_text(VALUES)), reference=reference)


def test_drift_fails_the_command_only_if_asked_and_the_page_is_still_written(tmp_path):
    path, page = saved(tmp_path, shifted(3000, at=2000)), tmp_path / "page.html"
    assert eigenstream("analyze", path, "--fail-on-drift", "--html", page).returncode == 3
    assert "x5" in page.read_text()
    assert str(tmp_path) not in page.read_text()
    assert eigenstream("analyze", path).returncode == 0
    assert eigenstream("analyze", path, "--html", path).returncode == 2


def test_refused_rows_are_counted_and_the_first_is_located(tmp_path):
    result = analysed(saved(tmp_path, csv_text(VALUES) + "\n1,1,-2\n1,2,inf\n"), weight_field="count").importance
    assert (result.records, result.dead_letters) == (300, {"bad_weight": 2})
    assert "Refused 2 as bad_weight, first at line 303" in result.warnings[0]


def test_a_column_that_is_always_null_is_named_and_the_others_are_reported(tmp_path):
    text = csv_text(np.column_stack([np.full(300, np.nan), VALUES]), ["void", *NAMES])
    result = analysed(saved(tmp_path, text)).importance
    assert (result.features, list(result.ignored)) == (NAMES, ["void"])


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a:b:c\n1.5:2.5:3\n4.5:5:6\n", {}, "no column holds numbers.*--delimiter"),
        ("a,b\n1,2\n", {"features": "a,c"}, "--features names 'c'.*no column"),
        ("a,b\n1,x\n", {"weight_field": "b"}, "--weight-field names 'b'.*text"),
        ("a,b\n1,2\n", {"time_field": "t"}, "no column 't'"),
        ("plant,b\n1,2\n", {"by": "plan"}, "--by names 'plan'.*did you mean 'plant'"),
        ("a,b\n1,2\n", {"target": "y"}, "--target names 'y'"),
        ("a,b\n1,2\n", {"where": "a=3"}, "--where left out all 1 records"),
        ("seq\n" + "".join(f"{n}\n" for n in range(200)), {}, "no field is a feature.*'seq'.*--keep"),
        ("{oops\n" * 5, {}, "5 of 5 records were refused"),
    ],
)
def test_a_file_that_cannot_give_what_was_asked_says_why(tmp_path, text, flags, message):
    with pytest.raises(UserError, match=message):
        analysed(saved(tmp_path, text, "input"), **flags)


def test_the_report_shows_ranking_variance_and_drift_and_keeps_names_inert(tmp_path):
    text = shifted(3000, at=2000).replace("x5", "[red]\x1b[2J")
    console = Console(width=100, color_system=None)
    with console.capture() as capture:
        console.print(report("data.csv", analysed(saved(tmp_path, text)), top=20))
    for part in ("data.csv: 3,000 records", "█", "Variance", "1 episode", r"[red]\x1b[2J"):
        assert part in capture.get()
    assert "\x1b" not in capture.get()


def test_the_command_reads_standard_input_and_prints_both_messages():
    output = json.loads(eigenstream("analyze", "-", "--json", input=csv_text(VALUES), check=True).stdout)
    assert list(output) == ["importance", "pca"]
    assert output["importance"]["features"] == output["pca"]["features"] == NAMES
