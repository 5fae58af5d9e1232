"""How the fields were read, and what did not count."""

from collections import defaultdict

from rich.console import Group, RenderableType
from rich.text import Text

from eigenstream_service.feed.fields import roles, unlisted
from eigenstream_service.feed.wording import counted, listed
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.terminal.layout import headed, labelled, section


def fields(result: ImportanceResult, named: int = 12, measurements: bool = False) -> RenderableType | None:
    """Each field's role and the reason for it, and the markers. Fields that are alike share a line.

    Args:
        named: How many names a line may hold.
        measurements: Whether to name the plain measurements too.
    """
    special = roles(result)
    alike, marked = defaultdict(list), defaultdict(list)
    for name, role in special.items():
        alike[role.role, role.reason].append(name)
    for name, marker in result.markers.items():
        marked[marker.value].append(f"{name} ({marker.count:,})")
    plain = [name for name in result.features if name not in special] if measurements else []
    rows = [("measurement", listed(plain, named))] if plain else []
    rows += [(role, f"{listed(names, named)}: {reason}") for (role, reason), names in sorted(alike.items())]
    if more := unlisted(result):
        rows.append(("ignored", f"and {counted(more, 'more field')}"))
    rows += [("marker", f"{value:.12g} means no reading in {listed(names, named)}") for value, names in marked.items()]
    return Group(Text("Fields", "bold"), labelled(rows, "dim")) if rows else None


def dead_letters(result: ImportanceResult) -> Text | None:
    counts = [f"{count:,} {reason}" for reason, count in result.dead_letters.items() if count]
    return headed("Refused: ", ", ".join(counts)) if counts else None


def warnings(result: ImportanceResult) -> RenderableType | None:
    return section("Warnings", result.warnings, "bold yellow")
