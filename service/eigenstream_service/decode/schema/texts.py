"""A partition's text fields: which are categories, and the code of each of their values."""

import re
from collections.abc import Iterable

from eigenstream.fields import reasons
from eigenstream.fields.selection import Selection
from eigenstream.fields.values import as_number, is_word
from eigenstream_service.rows import KAFKA_KEY

MAX_CATEGORIES = 256
"""The distinct values that text may have and still be a category by itself. There are about 250 countries."""
MAX_TAGS = 512
"""The fields that are kept as text, besides those that --by, --where and --metric-field name."""

_LONGEST_CATEGORY = 100
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"""( \d\d\d\d [-/] \d\d? [-/] \d\d? | \d\d? [-/.] \d\d? [-/.] \d\d\d\d | \d\d? / \d\d? / \d\d
         | (\w+,?\s)? (\d\d? [-/\s] {_MONTH} | {_MONTH} \s \d\d?,?) [-/\s] \d\d+
         ) ([T:\s] .*)?
       | \d\d? : \d\d : \d\d .* | [0-2]\d \. [0-5]\d \. [0-5]\d""",
    re.VERBOSE | re.IGNORECASE,
)

# A field that began with words holds numbers after all once it has this many distinct ones, and _NUMBERS_PER_WORD
# for each word. About one short hexadecimal hash in twenty looks like a number.
_NUMBERS, _NUMBERS_PER_WORD = 8, 4

# A named field's vocabulary starts again past this size, which is well above the limit on series.
_MAX_VOCABULARY = 1 << 18


class TextField:
    """The distinct values of one text field, in order of appearance. A value's code is its position.

    One that a flag names takes any value. Any other is a category only for as long as `objection` finds none.
    """

    def __init__(self, is_named: bool, values: Iterable[str] = ()) -> None:
        self.is_named = is_named
        self.vocabulary: list[str] = []
        self.codes: dict[str, int] = {}
        self._words = self._numbers = 0
        for value in values:
            self.code(value)

    def code(self, text: str) -> int:
        code = self.codes.setdefault(text, len(self.codes))
        if code == len(self.vocabulary):
            self.vocabulary.append(text)
            if not self.is_named:
                self._words += is_word(text)
                self._numbers += as_number(text) is not None
        return code

    def objection(self, text: str) -> str | None:
        """Why, with this value, the field would no longer be a category."""
        if self.is_named or text in self.codes:
            return None
        if not self._words and _DATE.fullmatch(text):
            return reasons.WRITTEN_TIME
        return reasons.TEXT if len(self.codes) == MAX_CATEGORIES or len(text) > _LONGEST_CATEGORY else None

    def turns_numeric(self, text: str) -> bool:
        """Whether this value shows that the field holds numbers, and that its text only stood for missing ones."""
        if self.is_named or text in self.codes or as_number(text) is None:
            return False
        has_only_blanks = bool(self.codes) and not self._words and not self._numbers
        return has_only_blanks or self._numbers + 1 >= max(_NUMBERS, _NUMBERS_PER_WORD * self._words)


class Texts:
    """Every field that holds text.

    Attributes:
        tags: Those whose values go into the rows.
        free: Those that are no category, each with the reason.
    """

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.tags = {name: self._named(name) for name in selection.tags}
        self.free: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.tags or name in self.free

    def add(self, name: str, is_named: bool = False, values: Iterable[str] = ()) -> None:
        if len(self.tags) < MAX_TAGS + len(self._selection.tags):
            self.tags[name] = TextField(is_named, values)
        else:
            self.free[name] = reasons.TEXT

    def shrink(self) -> bool:
        """Start each vocabulary again that has grown too large. True if any had."""
        large = [name for name, tag in self.tags.items() if len(tag.vocabulary) > _MAX_VOCABULARY]
        self.tags.update({name: self._named(name) for name in large})
        return bool(large)

    def ignored(self) -> dict[str, str]:
        unnamed = {name: reasons.TEXT for name, tag in self.tags.items() if not tag.is_named}
        return {name: reason for name, reason in (unnamed | self.free).items() if name != KAFKA_KEY}

    def _named(self, name: str) -> TextField:
        """The values that --where wants get the lowest codes, which is how a kernel knows them."""
        return TextField(True, self._selection.conditions.get(name, ()))


def key_text(key: bytes) -> str:
    """A Kafka key as text, or in hexadecimal if it is binary."""
    text = key.decode(errors="replace")
    return text if text.isprintable() and "\ufffd" not in text else "0x" + key.hex()
