"""The header of Weka's ARFF format, below which stands an ordinary table with commas."""

import re

from eigenstream_service.errors import UserError
from eigenstream_service.files.dialect import Dialect
from eigenstream_service.files.layout import Layout

_FLAGS = re.IGNORECASE | re.MULTILINE
_RELATION = re.compile(r"(?:[ \t]*+(?:%.*+)?\n)*+[ \t]*@relation\b", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""^[ \t]*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""", _FLAGS)
_DATA = re.compile(r"^[ \t]*@data\b.*\n(?:[ \t]*+(?:%.*+)?\n)*+", _FLAGS)


def is_arff(head: str) -> bool:
    return bool(_RELATION.match(head))


def read_arff_header(head: str, top: int) -> tuple[Dialect, Layout]:
    """`head` is the start of the file, from its line `top`."""
    if not (data := _DATA.search(head)):
        raise UserError("it is an ARFF file with no @data line near its start")
    rows = head[data.end() :]
    if rows.lstrip().startswith("{"):
        raise UserError("it is a sparse ARFF file, which is not read: save it as dense ARFF or as CSV")
    names = ["".join(groups) for groups in _ATTRIBUTE.findall(head, 0, data.start())]
    first = rows.partition("\n")[0]
    dialect = Dialect("," if "," in first or len(names) == 1 else " ", '"' if '"' in first else "'", "\\")
    return dialect, Layout(names, top + head.count("\n", 0, data.end()))
