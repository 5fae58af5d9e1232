"""The shapes that every part of a report is set in."""

from collections.abc import Iterable, Sequence

from rich.bar import Bar
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from eigenstream_service.feed.notices import Notice
from eigenstream_service.terminal.text import printable

_BAR_WIDTH = 24
_NAME_WIDTH = 48


def stack(*parts: RenderableType | None) -> RenderableType:
    """The parts that have something to show, with a blank line between them."""
    return Group(*[line for part in parts if part for line in (Text(), part)][1:])


def notice(message: Notice | None) -> Text | None:
    if message is None:
        return None
    return headed(f"{message.title}. ", f"{message.meaning} {message.advice}", "bold yellow")


def headed(title: str, text: str, style: str = "bold") -> Text:
    return Text.assemble((printable(title), style), printable(text))


def indented(part: RenderableType) -> RenderableType:
    return Padding(part, (0, 0, 0, 2), expand=False)


def section(title: str, lines: Sequence[str], style: str = "bold") -> RenderableType | None:
    return Group(Text(title, style), *(indented(plain(line)) for line in lines)) if lines else None


def labelled(rows: Iterable[tuple[str, str]], style: str = "") -> RenderableType:
    """Indented lines, each after a label, with the text of all in one column."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style=style, max_width=_NAME_WIDTH, overflow="fold")
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(plain(label), plain(text))
    return indented(grid)


def plain(text: str, style: str = "") -> Text:
    """Users' text. It wraps and is never cut, since two names may differ in any one place."""
    return Text(printable(text), style, overflow="fold")


def share_table(place: str, name: str, share: str, notes: str = "") -> Table:
    """Its columns are a place, a name, a share, the share's bar and notes."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(place, justify="right", style="dim", min_width=4, no_wrap=True)
    # Names and bars are the columns that may wrap, so they give way in a narrow terminal, not the numbers.
    table.add_column(plain(name), max_width=_NAME_WIDTH)
    table.add_column(share, justify="right", min_width=10, no_wrap=True)
    table.add_column("", max_width=_BAR_WIDTH)
    table.add_column(notes, no_wrap=True)
    return table


class ShareBar:
    """A bar of block characters, or of # where the output's encoding has none."""

    def __init__(self, share: float, color: str) -> None:
        self._share, self._color = share, color

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if options.ascii_only:
            yield Text("#" * round(self._share * options.max_width), self._color)
        else:
            yield Bar(1, 0, self._share, color=self._color)
