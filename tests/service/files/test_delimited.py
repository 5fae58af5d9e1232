import gzip

import numpy as np
import pytest

from eigenstream_service.errors import UserError
from eigenstream_service.files import delimited, reader
from tests.support.files import NAMES, csv_text, pieces_of, sample, saved, table_of

VALUES = sample()
CLEAN = csv_text(VALUES)
HEADER, BODY = CLEAN.split("\n", 1)
SWAP_MARKS = str.maketrans(",.", ".,")


def with_column(name, cell, text=CLEAN):
    """The table with one more column on its left."""
    header, *rows = text.splitlines()
    return "".join([f"{name},{header}\n", *(f"{cell(index)},{row}\n" for index, row in enumerate(rows))])


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(reader, "_HEAD_CHARACTERS", 10_000)
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", 1000)
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS_PER_COLUMN", 1)
    monkeypatch.setattr(delimited, "_KERNEL_BYTES", 0)


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": f"\ufeff{CLEAN}",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 7),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "empty rows": CLEAN.replace("\n", "\n\n", 3) + "  \n,,\n\n",
    "title": f"Sales report\n\n{CLEAN}",
    "title padded by a spreadsheet": f"Sales report,,\n,,\n{CLEAN}",
    "comments": f"# exported 2024\n{CLEAN}# end\n",
    "row of units": f"{HEADER}\nC,EUR,-\n{BODY}",
    "row of totals": CLEAN + ",".join(f"{total:.2f}" for total in VALUES.sum(axis=0)),
    "all quoted": csv_text(VALUES, [f'"{name}"' for name in NAMES], '"{}"'.format),
    "space after each comma": CLEAN.replace(",", ", "),
    "separator at each line's end": CLEAN.replace("\n", ",\n"),
    "separator at each data line's end": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands commas": csv_text(VALUES, cell='"{:,.10g}"'.format),
    "thousands points": csv_text(VALUES, cell="{:,.10g}".format, delimiter=";").translate(SWAP_MARKS),
    "thousands spaces": csv_text(VALUES, cell=lambda x: f"{x:,}".replace(",", "\N{NO-BREAK SPACE}")),
    "exponents": csv_text(VALUES, cell="{:.6E}".format),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "negatives in brackets": csv_text(VALUES, cell=lambda x: f"({-x})" if x < 0 else str(x)),
    "currency": csv_text(VALUES, cell="${}".format),
    "pandas index": with_column("", str),
    "pandas index saved twice": with_column("Unnamed: 0", str),
    "R row names": with_column("", '"{}"'.format).removeprefix(","),
    "dates": with_column("day", lambda i: f"{i % 28 + 1:02}.01.2024"),
    "dirty ids": with_column("id", lambda i: "x" if i == 9 else i),
    "line breaks and commas in quotes": with_column("note", lambda i: '"a,\n""b"""'),
    "aligned with spaces": csv_text(VALUES, [f"{name:>16}" for name in NAMES], "{:16.7e}".format, ""),
    "spaces and tabs, also at the ends": csv_text(VALUES, delimiter=" \t ").replace("\n", "  \n"),
    "spaces with decimal commas": csv_text(VALUES, cell="{:.2f}".format, delimiter="  ").replace(".", ","),
    "a decimal comma in every cell": csv_text(VALUES, cell="{:.2f}".format, delimiter=";").replace(".", ","),
    "a legend": f"{CLEAN}\ntemp: housing temperature (C)\nprice: in euros, from 2024\n",
    "a legend padded by a spreadsheet": f"{CLEAN},,\nSource: our own figures,,\ntemp,in degrees,\n",
    "a legend under aligned columns": CLEAN.replace(",", "   ") + "temp: the housing\nread 3 times a day\n",
    "more comments than data": "# station 7, altitude 12, it's \"new\n" * 500 + CLEAN,
    "names in a comment": f"# made by a logger\n# {CLEAN}",
    "names and units in comments": f"#temp price count\n#C EUR -\n{BODY.replace(',', ' ')}",
    "ARFF": "% a, b, c\n@RELATION x\n@attribute temp real\n@attribute 'price' real\n@attribute count real\n"
    f"\n@data\n% first\n{BODY}%\n%\n",
    "single quotes": with_column("note", lambda i: "'a, b'"),
    "apostrophes": with_column("note", lambda i: "'tis" if i == 3 else "it's"),
    "escaped quotes": with_column("note", lambda i: '"a \\", b"'),
    "lists inside a field": with_column("tags", lambda i: "a|b;c"),
    "dates with spaces": with_column("seen on", lambda i: f"2024-01-{i % 28 + 1:02} 10:00"),
    "rows of units and codes": f"{HEADER}\n1/K,EUR,n\n0,p_eur,n_all\n{BODY}",
    "separator at the header's end": f"{HEADER},\n{BODY}",
    "ordinals": with_column("deck", lambda i: ("1st", "2nd")[i > 37]),
    "inches": with_column("note", lambda i: 'pipe 5"' if i == 3 else "nut"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_table_saved_another_way_gives_the_same_values(tmp_path, content):
    names, values, _ = table_of(saved(tmp_path, content))
    assert names == NAMES
    np.testing.assert_array_equal(values, VALUES)


def test_what_was_skipped_or_ignored_is_reported(tmp_path):
    text = with_column("", str, with_column("city", lambda i: "Oslo"))
    totals = ",".join(map(str, VALUES.sum(axis=0)))
    _, _, reading = table_of(saved(tmp_path, f"Sales\n{text},Total,{totals}\n"))
    assert reading.ignored == {"f0": "an unnamed index column", "city": "text"}
    assert "line 1: 'Sales'" in reading.notes[0]
    assert "line 43, which holds the totals" in reading.notes[1]


def test_with_no_header_the_first_row_counts_and_columns_go_by_position(tmp_path):
    names, values, reading = table_of(saved(tmp_path, BODY))
    assert names == ["f0", "f1", "f2"]
    np.testing.assert_array_equal(values, VALUES)
    assert "--header yes" in reading.notes[0]


@pytest.mark.parametrize("header", ["0,1,2", "temp,2019,2020"])
def test_a_header_with_numbers_in_it_is_not_data(tmp_path, header):
    names, values, _ = table_of(saved(tmp_path, f"{header}\n{BODY}"))
    assert (names, len(values)) == (header.split(","), len(VALUES))


def test_a_first_row_of_years_is_asked_about_and_the_answer_is_followed(tmp_path):
    path = saved(tmp_path, f"2019,2020,2021\n{BODY}")
    with pytest.raises(UserError, match=r"line 1 .*2019 2020.*--header"):
        table_of(path)
    assert [len(table_of(path, header=answer)[1]) for answer in ("yes", "no")] == [40, 41]


@pytest.mark.parametrize(("text", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_an_ambiguous_number_stops_with_its_line_its_value_and_the_fix(tmp_path, text, point, comma):
    path = saved(tmp_path, f"a;b\n7;5\n{text};6\n")
    with pytest.raises(UserError, match=rf"line 3: column 'a' holds '{text}'.*--decimal"):
        table_of(path)
    assert [table_of(path, decimal=mark)[1][1, 0] for mark in ("point", "comma")] == [point, comma]


@pytest.mark.parametrize("header", ["", "a;b\n"])
def test_decimal_commas_in_every_cell_do_not_split_it(tmp_path, header):
    assert table_of(saved(tmp_path, f"{header}1,5;2,25\n3,5;4,75\n"))[1].tolist() == [[1.5, 2.25], [3.5, 4.75]]


def test_one_column_with_decimal_commas_stays_one(tmp_path):
    assert table_of(saved(tmp_path, "level\n1,5\n3,25\n"))[1].tolist() == [[1.5], [3.25]]


def test_a_header_that_does_not_fit_the_rows_stops_the_read(tmp_path):
    with pytest.raises(UserError, match=r"line 1 .*has 5 names, but the rows below it have 3 fields"):
        table_of(saved(tmp_path, f"a,b,c,d,e\n{BODY}"))


def test_a_legend_is_reported_but_a_last_row_cut_short_is_a_fault(tmp_path):
    assert table_of(saved(tmp_path, f"{CLEAN}Source: us\n"))[2].notes == [
        "Skipped 1 line below the data, from 'Source: us'."
    ]
    with pytest.raises(UserError, match=r"line 42 .*2 of the table's 3 fields"):
        table_of(saved(tmp_path, f"{CLEAN}1.5,2"))


def test_sparse_arff_is_refused_by_name(tmp_path):
    with pytest.raises(UserError, match="sparse ARFF"):
        table_of(saved(tmp_path, "@relation x\n@attribute a real\n@data\n{0 1.5}\n"))


def test_two_decimal_marks_in_one_file_stop_it(tmp_path):
    with pytest.raises(UserError, match=r"line 4: column 'b' holds '2,5'.*decimal mark is a point"):
        table_of(saved(tmp_path, "a;b\n1.5;1\n3.5;2\n4.5;2,5\n"))


@pytest.mark.parametrize("cell", ["", "NA", "?", "n/a", "null", "NaN", "#DIV/0!", " NA ", "offline"])
def test_markers_are_missing_values(tmp_path, cell):
    _, values, _ = table_of(saved(tmp_path, f"a,b\n{cell},1\n2,4\n"), na=("offline",))
    np.testing.assert_array_equal(values, [[np.nan, 1], [2, 4]])


def test_booleans_are_zero_and_one(tmp_path):
    assert table_of(saved(tmp_path, "a,b\nTRUE,5\nfalse,3\n"))[1].tolist() == [[1, 5], [0, 3]]


def test_a_repeated_name_keeps_both_columns(tmp_path):
    names, values, reading = table_of(saved(tmp_path, "a,a\n1,2\n3,4\n"))
    assert (names, values.tolist(), len(reading.notes)) == (["a", "a_1"], [[1, 2], [3, 4]], 1)


def test_a_column_of_codes_and_numbers_is_ignored_with_a_warning(tmp_path):
    text = with_column("ticket", lambda i: f"PC {i}" if i % 3 == 0 else 1000 - i)
    names, _, reading = table_of(saved(tmp_path, text))
    assert names == NAMES
    assert "'ticket' was ignored" in reading.notes[0]


@pytest.mark.parametrize(
    ("name", "first", "is_date"),
    [("Order Date", 45658, True), ("dueDate", 45658.5, True), ("days_to_date", 3, False), ("updates", 45658, False)],
)
def test_dates_that_lost_their_format_are_ignored_by_name_and_range(tmp_path, name, first, is_date):
    names, _, reading = table_of(saved(tmp_path, with_column(name, lambda i: first + i % 7)))
    assert (name not in names, name in reading.ignored) == (is_date, is_date)


@pytest.mark.usefixtures("small_chunks")
class TestFarPastTheSample:
    WHOLE = "a;b\n" + "".join(f"{i % 7};{i % 5}\n" for i in range(5000))

    @pytest.mark.parametrize(("cell", "value"), [("2.5", 2.5), ("2,5", 2.5), ("NA", np.nan), ("1e30", 1e30)])
    def test_whole_numbers_may_turn_into_others(self, tmp_path, cell, value):
        _, values, _ = table_of(saved(tmp_path, f"{self.WHOLE}{cell};1\n{self.WHOLE[4:]}"))
        assert len(values) == 10_001
        np.testing.assert_array_equal(values[5000], [value, 1])

    @pytest.mark.parametrize(
        ("line", "message"),
        [
            ("oops;1", "column 'a' holds 'oops'.*--na"),
            ("5 kg;1", "column 'a' holds '5 kg'"),
            ("1.234;1", "column 'a' holds '1.234'.*--decimal"),
            ("1;2;3", "3 of the table's 2 fields"),
            ("1", "1 of the table's 2 fields"),
            ('"1;2', "quote"),
        ],
    )
    def test_a_fault_is_named_with_its_line(self, tmp_path, line, message):
        with pytest.raises(UserError, match=f"line 5002.*{message}"):
            table_of(saved(tmp_path, f"{self.WHOLE}{line}\n{self.WHOLE[4:]}"))

    def test_plain_rows_read_as_python_reads_each_cell(self, tmp_path):
        random = np.random.default_rng(0)
        numbers = random.normal(size=(3000, 3)) * 10.0 ** random.integers(-30, 30, (3000, 3))
        spellings = ["{!r}", "{:.3f}", "{:.17g}", "{:E}", "{:08.0f}", "{:.25f}", "", "{:+.2f}", "NA"]
        chances = np.array([300, 300, 300, 300, 300, 5, 30, 1, 1]) / 1537
        cells = [[random.choice(spellings, p=chances).format(x) for x in row] for row in numbers.tolist()]
        text = "a,b,c\n" + "".join(",".join(row) + "\n" for row in cells) + ",,\n" * 2 + "1,2,3\n"
        expected = [[float(cell or "nan") if cell != "NA" else np.nan for cell in row] for row in cells]
        np.testing.assert_array_equal(table_of(saved(tmp_path, text))[1], [*expected, [1, 2, 3]])

    def test_a_number_given_as_missing_is_missing_throughout(self, tmp_path):
        _, values, _ = table_of(saved(tmp_path, self.WHOLE), na=("3",))
        assert np.isnan(values[-35:]).any()
        assert 3 not in values

    def test_an_empty_column_may_fill(self, tmp_path):
        _, values, _ = table_of(saved(tmp_path, "a,b\n" + "1,\n" * 5000 + "2,7.5\n"))
        assert values[-1].tolist() == [2, 7.5]

    def test_a_text_column_that_turns_to_numbers_is_reported(self, tmp_path):
        _, _, reading = table_of(saved(tmp_path, "a,b\n" + "1,off\n" * 3000 + "2,7.5\n" * 500))
        assert "'b' starts with text, but holds numbers" in reading.notes[0]

    def test_no_row_is_lost_where_a_chunk_ends_inside_quotes(self, tmp_path):
        text = "a,note\n" + "".join(f'{i},"one\n{i},two\nthree"\n' for i in range(2000))
        tables, _ = pieces_of(saved(tmp_path, text))
        assert len(tables) > 10
        np.testing.assert_array_equal(np.concatenate([t.values[:, 0] for t in tables]), np.arange(2000))
        np.testing.assert_array_equal(np.concatenate([t.lines for t in tables]), 2 + 3 * np.arange(2000))
