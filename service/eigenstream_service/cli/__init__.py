"""The `eigenstream` command."""

import io
import logging
import os
import sys
from collections.abc import Sequence

from eigenstream_service.cli.loading import load, tune_process
from eigenstream_service.cli.parser import parse
from eigenstream_service.errors import UnavailableError, UserError


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status 2: the user must change something. 1: a server did not answer, or a bug."""
    # Without a handler, Python would print the libraries' warnings, which can hold credentials.
    logging.getLogger().addHandler(logging.NullHandler())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        name, settings = parse(sys.argv[1:] if arguments is None else arguments, os.environ)
        tune_process()
        status: int = load(f"{__name__}.commands.{name}").execute(settings)
        sys.stdout.flush()
    except (UserError, UnavailableError) as error:
        line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(error))
        print(f"eigenstream: {line}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader of our output has left, as `head` does. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
