"""The user's keys and values. Any value may be a secret, so messages name keys only."""

import re
from collections.abc import Iterable
from pathlib import Path

import javaproperties

from eigenstream_service.errors import UserError

# kcat takes a backslash as it stands, and Java as an escape. These keys give a kcat file away.
_KCAT_KEY = re.compile(r"^\s*(sasl.(plain.)?(password|username)|ssl.(ca|key|certificate).location)\s*=", re.M)


class Properties:
    """Remembers which keys were asked for, so that the rest can be reported."""

    def __init__(self, file: Path | None, overrides: Iterable[str]) -> None:
        pairs = [override.partition("=") for override in overrides]
        if not all(equals for _, equals, _ in pairs):
            raise UserError("-X takes KEY=VALUE, such as -X session.timeout.ms=10000")
        typed = _normalised((key, value) for key, _, value in pairs)
        self.from_command_line = set(typed)
        self.values = (_read(file) if file else {}) | typed
        self.asked: set[str] = set()

    def find(self, *spellings: str) -> tuple[str, str] | None:
        """The key and value of one setting under any of its names. One given with -X comes first."""
        self.asked.update(spellings)
        given = sorted((key for key in spellings if key in self.values), key=self.from_command_line.__contains__)
        return (given[-1], self.values[given[-1]]) if given else None

    def get(self, *spellings: str) -> str | None:
        """The value, or None if it is absent or empty."""
        found = self.find(*spellings)
        return (found[1] or None) if found else None

    def choice(self, spellings: tuple[str, ...], allowed: tuple[str, ...]) -> str | None:
        found = self.find(*spellings)
        if found is None:
            return None
        for each in allowed:
            if each.lower() == found[1].lower():
                return each
        raise UserError(f"client setting {found[0]} must be one of {', '.join(allowed)}")

    def number(self, *spellings: str) -> int | None:
        """None if it is absent, or 0 or less: to the usual clients those mean "off" or "no limit"."""
        found = self.find(*spellings)
        if found and not found[1].removeprefix("-").isdecimal():
            raise UserError(f"client setting {found[0]} must be a whole number")
        return int(found[1]) if found and int(found[1]) > 0 else None


def _normalised(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {key.strip().replace("_", "."): value.strip() for key, value in pairs}


def _read(file: Path) -> dict[str, str]:
    try:
        text = file.read_text(encoding="utf-8-sig")
        if _KCAT_KEY.search(text) and "sasl.jaas.config" not in text:
            lines = (line.strip().partition("=") for line in text.splitlines())
            return _normalised((key, value) for key, _, value in lines if key and not key.startswith("#"))
        return _normalised(javaproperties.loads(text).items())
    except OSError as error:
        raise UserError(f"cannot read --client-config {file}: {error.strerror}") from None
    except ValueError:
        raise UserError(f"--client-config {file} is not a properties file in UTF-8") from None
