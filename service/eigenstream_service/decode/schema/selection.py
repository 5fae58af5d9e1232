"""Which fields are read, judged by their names and the flags alone."""

import fnmatch
import re
from collections.abc import Sequence
from functools import lru_cache

from eigenstream_service.settings.fields import MAX_FEATURES
from eigenstream_service.settings.pipeline import InputSettings

EXCLUDED = "matches --exclude"

_BY_LAST_WORD = {
    **dict.fromkeys(("id", "uuid"), "named like an identifier"),
    **dict.fromkeys(("ts", "timestamp", "at"), "named like a timestamp"),
}
_BY_NAME = {"time": "named like a timestamp", "label": "named like a label", "target": "named like a label"}
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_INDICES = re.compile(r"(\.[0-9]+)+\Z")


def _matcher(globs: Sequence[str]) -> re.Pattern[str]:
    """A glob matches a field and all that is nested in it. So does the field's own name, brackets and all."""
    patterns = [fnmatch.translate(glob + tail) for glob in globs for tail in ("", ".*")]
    return re.compile("|".join([*patterns, *(re.escape(glob) + r"\Z" for glob in globs)]) or "(?!)")


def _reason_in_name(name: str) -> str | None:
    field = _INDICES.sub("", name).rpartition(".")[2]
    words = [word for word in _WORD_BREAK.split(field) if word]
    return _BY_NAME.get(field.lower()) or (_BY_LAST_WORD.get(words[-1].lower()) if words else None)


class Selection:
    def __init__(self, settings: InputSettings) -> None:
        self._named = frozenset(settings.features)
        self._include = _matcher(settings.include)
        self._exclude = _matcher(settings.exclude)
        self._exclude_within = _matcher([glob for glob in settings.exclude if glob.endswith("*")])
        self._weight_field = settings.weight_field or ""
        self._unlisted = (
            "does not match --include" if settings.include else "not in --features" if self._named else None
        )
        self.reason_to_ignore = lru_cache(2 * MAX_FEATURES)(self._reason_to_ignore)

    def pinned(self, name: str) -> bool:
        """Whether the user asked for this field, so that no guess may leave it out."""
        return name in self._named or self._include.match(name) is not None

    def prunes(self, name: str) -> bool:
        """Whether everything inside this object or array is excluded, so that it need not be looked at."""
        if self._weight_field.startswith(name + "."):
            return False
        return bool(self._exclude.match(name) or self._exclude_within.match(name + "."))

    def _reason_to_ignore(self, name: str) -> str | None:
        if self._exclude.match(name):
            return EXCLUDED
        if self.pinned(name):
            return None
        return self._unlisted or _reason_in_name(name)
