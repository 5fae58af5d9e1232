"""Small tables for the tests of the file readers."""

import numpy as np

from eigenstream_service.files.analysis import analyze
from eigenstream_service.files.pieces import Reading
from eigenstream_service.files.reader import read_file
from eigenstream_service.settings.files import AnalyzeSettings, FileSettings

NAMES = ["temp", "price", "count"]


def sample(rows=40):
    """(rows, 3) with negatives, fractions and values over a thousand."""
    random = np.random.default_rng(5)
    shared = random.normal(size=(rows, 1))
    values = [2, 4500, 3000] + [8, 900, 500] * (shared + 0.3 * random.normal(size=(rows, 3)))
    return np.column_stack([values[:, :2].round(2), values[:, 2].round()])


def csv_text(values, names=NAMES, cell="{:.10g}".format, delimiter=","):
    lines = [names, *([cell(value) for value in row] for row in values.tolist())]
    return "".join(delimiter.join(line) + "\n" for line in lines)


def saved(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def pieces_of(path, **flags):
    reading = Reading(FileSettings(file=str(path), **flags), lambda name: None)
    return list(read_file(reading)), reading


def table_of(path, **flags):
    """The names, all the values, and the `Reading`."""
    tables, reading = pieces_of(path, **flags)
    return list(tables[-1].names), np.vstack([table.values for table in tables]), reading


def analysed(path, **flags):
    return analyze(AnalyzeSettings(file=str(path), **flags), lambda rows, share: None)
