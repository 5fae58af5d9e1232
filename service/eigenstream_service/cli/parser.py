"""From the command line and the environment to validated settings."""

import argparse
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NoReturn

from pydantic import ValidationError

from eigenstream_service.cli.catalogue import COMMANDS
from eigenstream_service.cli.flags import Option, options
from eigenstream_service.errors import UserError
from eigenstream_service.settings.base import Settings


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("eigenstream", version("eigenstream"))
        parser.exit()


def _add(group: argparse._ArgumentGroup, option: Option) -> None:
    text = (f"{option.help} Default: {option.default}." if option.default else option.help).replace("%", "%%")
    if option.positional:
        group.add_argument(option.field, metavar=option.metavar, help=text)
    elif option.metavar is None:
        group.add_argument(option.flag, dest=option.field, action="store_true", help=text)
    else:
        action = "append" if option.repeated else "store"
        group.add_argument(option.flag, dest=option.field, metavar=option.metavar, action=action, help=text)


def _build() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="eigenstream",
        description="Feature importance, weighted PCA and drift from a Kafka topic. Try: eigenstream demo",
    )
    parser.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the release")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(
            name,
            help=command.summary,
            description=command.summary,
            usage=" ".join(["%(prog)s", *(o.flag for o in options(command.settings) if o.positional), "[options]"]),
            epilog="Each option is also a variable: --half-life is EIGENSTREAM_HALF_LIFE. The option wins.",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        for section, members in groupby(options(command.settings), lambda option: option.section):
            group = subparser.add_argument_group(section)
            for option in members:
                _add(group, option)
    return parser


def parse(arguments: Sequence[str], environment: Mapping[str, str]) -> tuple[str, Settings]:
    """The command's name and its settings."""
    namespace, unknown = _build().parse_known_args(arguments)
    given = vars(namespace)
    name = given.pop("command")
    if unknown:
        # Only the first word, and no value: the rest may be a password.
        raise UserError(f"unknown argument {unknown[0].partition('=')[0]} (see eigenstream {name} --help)")
    model = COMMANDS[name].settings
    known = {option.field: option for option in options(model)}
    inherited = {field: value for field, option in known.items() if (value := environment.get(option.variable))}
    try:
        return name, model.model_validate(inherited | given)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        problem = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            raise UserError(problem) from None
        option = known[str(error["loc"][0])]
        if error["type"] == "missing":
            raise UserError(f"{option.flag} is required (or set {option.variable})") from None
        source = option.variable if option.field in inherited.keys() - given.keys() else option.flag
        raise UserError(f"{source}: {problem[0].lower()}{problem[1:]}") from None
