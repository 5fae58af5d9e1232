"""Numbers as people write them in a table's cells."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_MISSING = ("", "na", "n/a", "nan", "-nan", "null", "none", "nil", "<na>", "?", "-", "--", ".", "\\n")
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_GAPS = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
_WITHOUT_GAPS = str.maketrans("", "", _GAPS)
_DATE_NAME = re.compile(r"(?<![A-Za-z])(?i:date(time)?)(?![a-z])|(?<=[a-z])Date(?![a-z])")
_FIRST_DAY, _LAST_DAY = 10_000, 75_000  # the years 1927 to 2105
_PARTS = re.compile(
    r"(?P<sign>[-+]?)(?P<before>[$€£¥₹]?) ?"
    rf"(?P<digits>[-+]?[.,]?\d(?:[\d.,]|[{_GAPS}](?=\d))*(?:[eE][-+]?\d+)?)"
    r"(?P<minus>-?)(?!(?:st|nd|rd|th)\b)\s?(?P<after>[^\d\s.,+-][^\d]{0,11})?"
)


def _grammar(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:[{group}]\d{{3}})+|(?:[{_GAPS}]\d{{3}})+)"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_POINT, _COMMA = _grammar(".", ","), _grammar(",", ".")


class Number(NamedTuple):
    """A cell's value under each decimal mark, None where that mark rules it out, and the unit beside it."""

    point: float | None
    comma: float | None
    unit: str = ""


def missing_cells(extra: Iterable[str]) -> frozenset[str]:
    """The cells that mean missing, in their usual letter cases."""
    usual = [*_MISSING, *_SPREADSHEET_ERRORS]
    return frozenset([*usual, *map(str.upper, usual), *map(str.title, usual), "NaN", *map(bare, extra)])


def are_spreadsheet_dates(name: str, numbers: Iterable[Number | None]) -> bool:
    """Whether a column named like a date holds days since 1900, as one does that has lost its format."""
    days = (number and (number.point or number.comma) for number in numbers)
    return bool(_DATE_NAME.search(name)) and all(day and _FIRST_DAY <= day < _LAST_DAY for day in days)


def bare(cell: str) -> str:
    return cell.strip().strip('"')


def read_number(cell: str) -> Number | None:
    """None if the cell, already bare, is text."""
    if (word := _WORDS.get(cell.lower())) is not None:
        return Number(word, word)
    in_brackets = cell.startswith("(") and cell.endswith(")")
    parts = _PARTS.fullmatch((cell[1:-1] if in_brackets else cell).replace("\N{MINUS SIGN}", "-"))
    if not parts:
        return None
    digits = parts["digits"]
    sign = -1 if in_brackets or parts["sign"] == "-" or parts["minus"] else 1
    joined = digits.translate(_WITHOUT_GAPS)
    point = sign * float(joined.replace(",", "")) if _POINT.fullmatch(digits) else None
    comma = sign * float(joined.replace(".", "").replace(",", ".")) if _COMMA.fullmatch(digits) else None
    if point is None and comma is None:
        return None
    return Number(point, comma, parts["before"] + (parts["after"] or ""))
