"""A progress bar, when standard error is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(verb: str) -> Iterator[Callable[[int, float | None], None]]:
    """Yield a function that takes the rows done and their share of the whole, or None if that is unknown."""
    if not sys.stderr.isatty():
        yield lambda rows, share: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns = (verb, BarColumn(), TaskProgressColumn(), "{task.fields[rows]:,} rows", TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(verb, total=None, rows=0)
        yield lambda rows, share: bar.update(task, total=1 if share else None, completed=share, rows=rows)
