"""The base model, and the kinds of value that settings take."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_SECONDS = {"ms": 1e-3, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


class Settings(BaseModel):
    """A field's docstring is its help text. Defaults are written as a user would type them."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        validate_default=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


@dataclass(frozen=True)
class Flag:
    """How a field shows on the command line, where its name and type do not say."""

    metavar: str | None = None
    name: str | None = None
    positional: bool = False
    repeated: bool = False


class Shaping:
    """Marks a setting that decides what the saved state holds, so that it cannot change without a reset."""


def _quantity(value: object, units: dict[str, float], example: str) -> object:
    if not isinstance(value, str):
        return value
    text = value.lower().replace(" ", "").removesuffix("/s")
    terms = re.findall(r"(\d+\.?\d*|\.\d+)([a-z]*)", text)
    whole = terms and "".join(map("".join, terms)) == text
    if not whole or any(unit not in units or (not unit and len(terms) > 1) for _, unit in terms):
        raise ValueError(f"expected a number and a unit, such as {example}")
    return sum(float(number) * units[unit] for number, unit in terms)


def _names(value: object) -> object:
    """Accept one comma-separated string, or several from a repeated flag."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list):
        return value
    return tuple(name.strip() for text in texts for name in text.split(",") if name.strip())


def _address(value: object) -> object:
    if not isinstance(value, str):
        return value
    host, colon, port = value.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise ValueError("expected HOST:PORT, such as 127.0.0.1:9464")
    return host.strip("[]") or "0.0.0.0", int(port)


Duration = Annotated[
    float,
    Field(gt=0),
    BeforeValidator(lambda value: _quantity(value, _SECONDS, "500ms, 10s, 5m, 2h or 7d")),
    Flag("DURATION"),
]
Bandwidth = Annotated[
    float, Field(gt=0), BeforeValidator(lambda value: _quantity(value, _BYTES, "500kB/s or 2MB/s")), Flag("RATE")
]
Count = Annotated[int, Field(ge=1), Flag("N")]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Address = Annotated[tuple[str, int], BeforeValidator(_address), Flag("HOST:PORT")]
