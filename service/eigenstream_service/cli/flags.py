"""A settings model's fields, seen as flags and environment variables."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from eigenstream_service.settings.base import Flag, Settings


@dataclass(frozen=True)
class Option:
    field: str
    section: str
    flag: str
    metavar: str | None
    """None for a switch."""
    positional: bool
    repeated: bool
    help: str
    default: str | None

    @property
    def variable(self) -> str:
        return f"EIGENSTREAM_{self.field.upper()}"


def _parts(annotation: Any) -> Iterator[Any]:
    """An annotation and all that is nested in it, outermost first."""
    yield annotation
    if get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from _parts(argument)


def _option(name: str, info: FieldInfo, section: str) -> Option:
    parts = [*reversed(info.metadata), *_parts(info.annotation)]
    flag = next((part for part in parts if isinstance(part, Flag)), Flag())
    choices = "|".join(get_args(info.annotation)) if get_origin(info.annotation) is Literal else None
    metavar = flag.metavar or choices or name.upper()
    has_default = not info.is_required() and info.default not in (None, (), False)
    return Option(
        field=name,
        section=section,
        flag=metavar if flag.positional else flag.name or f"--{name.replace('_', '-')}",
        metavar=None if info.annotation is bool else metavar,
        positional=flag.positional,
        repeated=flag.repeated,
        help=" ".join((info.description or "").split()),
        default=str(info.default) if has_default else None,
    )


def options(model: type[Settings]) -> Iterator[Option]:
    """Each field once, in sections titled by the docstring of the class that declares it."""
    seen: set[str] = set()
    for declaring in reversed(model.__mro__):
        for name in inspect.get_annotations(declaring):
            if name in model.model_fields and name not in seen:
                seen.add(name)
                yield _option(name, model.model_fields[name], inspect.getdoc(declaring) or "")
