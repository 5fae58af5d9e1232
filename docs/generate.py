"""Writes docs/reference from the code: `uv run python docs/generate.py`. A test fails when it is stale."""

import json
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from inspect import getdoc
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.cli.catalogue import COMMANDS
from eigenstream_service.cli.flags import Option, options
from eigenstream_service.messages.result import Result
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.pipeline.partition import REASONS
from eigenstream_service.runtime.dead_letters import HEADER_PREFIX, HEADERS

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Written by docs/generate.py. Change the code, then run it. -->\n"
RESULTS: dict[str, type[BaseModel]] = {analysis.NAME: analysis.MESSAGE for analysis in ANALYSES}


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (" ".join(cell.split()).replace("|", r"\|").replace("<", r"\<") for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    return line(head) + line(["---"] * len(head)) + "".join(map(line, rows))


def settings_page() -> str:
    takers: dict[Option, list[str]] = {}
    for name, command in COMMANDS.items():
        for option in options(command.settings):
            takers.setdefault(option, []).append(f"`{name}`")
    page = [
        "# Commands and settings\n",
        table(["Command", "Does"], ([f"`eigenstream {n}`", c.summary] for n, c in COMMANDS.items())),
        "Each setting is a flag and a variable, and the flag wins. A duration is a number with `ms`, `s`, `m`,\n"
        "`h`, `d` or `w`; a bare number is seconds. Exit status 2 means that you must change something, and\n"
        "the message says what. Status 3 is that of `--fail-on-drift`.\n",
    ]
    for (section, commands), members in groupby(takers, lambda option: (option.section, takers[option])):
        rows = (
            [
                f"`{o.flag}`" if o.positional or not o.metavar else f"`{o.flag} {o.metavar}`",
                "" if o.positional else f"`{o.variable}`",
                f"`{o.default}`" if o.default else "",
                o.help,
            ]
            for o in members
        )
        page += [f"## {section}\n", f"For {', '.join(commands)}.\n"]
        page.append(table(["Flag", "Variable", "Default", "Meaning"], rows))
    return "\n".join(page)


def metrics_page() -> str:
    rows = (
        [f"`{family.name}{'_total' * (family.type == 'counter')}`", family.type, family.documentation]
        for family in Metrics().registry.collect()
        if family.name.startswith("eigenstream_")
    )
    return "\n".join(
        [
            "# Metrics\n",
            "Each replica serves these at `/metrics`, with the usual `process_*` series. Only the publisher\n"
            "has the series that describe results. A partition's series go when the partition does.\n",
            table(["Name", "Type", "Meaning"], rows),
        ]
    )


def fields(model: type[BaseModel], without: Iterable[str] = ()) -> str:
    shown = (name for name in model.model_fields if name not in without)
    return table(["Field", "Meaning"], ([f"`{n}`", model.model_fields[n].description or ""] for n in shown))


def nested(model: type[BaseModel]) -> Iterator[type[BaseModel]]:
    """The models inside a model, depth first."""

    def within(annotation: Any) -> Iterator[type[BaseModel]]:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield annotation
            yield from nested(annotation)
        for argument in get_args(annotation):
            yield from within(argument)

    for field in model.model_fields.values():
        yield from within(field.annotation)


def messages_page() -> str:
    topics, parts = [], dict.fromkeys(part for model in RESULTS.values() for part in nested(model))
    for name, model in RESULTS.items():
        shared = Result.model_fields if issubclass(model, Result) else ()
        topics += [f"## `<prefix>.{name}`\n", f"{model.__doc__}\n", fields(model, shared)]
    schemas = ", ".join(f"[{name}]({name}.schema.json)" for name in RESULTS)
    return "\n".join(
        [
            "# Messages\n",
            "A message is one JSON object with no NaN or Infinity in it. The importance and PCA results are keyed\n"
            "by the input topic's name, an episode by its `id`, and a series by its `key`; a null value withdraws a\n"
            "key. Later releases may add fields. For tools there are an [AsyncAPI document](asyncapi.json) and JSON\n"
            f"Schemas: {schemas}.\n",
            "## Both results\n",
            fields(Result),
            *topics,
            "## Objects inside the messages\n",
            *(f"### {part.__name__}\n\n{getdoc(part)}\n\n{fields(part)}" for part in parts),
            "## `<prefix>.dead-letter`\n",
            "A dead letter keeps the record's key, value, headers and timestamp, and gains these UTF-8 headers,\n"
            "named as Kafka Connect names them. With `--dead-letter headers` nothing of the record is copied.\n",
            table(["Header", "Meaning"], ([f"`{HEADER_PREFIX}{n}`", text] for n, text in HEADERS.items())),
        ]
    )


def schema(model: type[BaseModel]) -> dict[str, Any]:
    """Self-contained, in the draft that AsyncAPI embeds."""
    generated = model.model_json_schema(mode="serialization")
    definitions = generated.pop("$defs", {})

    def inlined(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" not in node:
            return node
        return json.loads(json.dumps(definitions[node.pop("$ref").rpartition("/")[2]]), object_hook=inlined) | node

    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **json.loads(json.dumps(generated), object_hook=inlined),
    }


def asyncapi() -> dict[str, Any]:
    headers = {f"{HEADER_PREFIX}{n}": {"type": "string", "description": text} for n, text in HEADERS.items()}
    headers[f"{HEADER_PREFIX}exception.class.name"]["enum"] = list(REASONS)  # type: ignore[assignment]
    messages = {
        "records": {"summary": "One or more feature records: in the --format that the service is given."},
        **{n: {"contentType": "application/json", "payload": schema(model)} for n, model in RESULTS.items()},
        "dead-letter": {"summary": "A refused record.", "headers": {"type": "object", "properties": headers}},
    }
    return {
        "asyncapi": "3.1.0",
        "info": {"title": "eigenstream", "version": version("eigenstream"), "license": {"name": "MIT"}},
        "channels": {
            name: {
                "address": "{topic}" if name == "records" else f"{{prefix}}.{name}",
                "parameters": {"topic": {"description": "--topic"}}
                if name == "records"
                else {"prefix": {"description": "--output-prefix, or else the input topic's name"}},
                "messages": {name: message},
                "bindings": {"kafka": {"bindingVersion": "0.5.0"}},
            }
            for name, message in messages.items()
        },
        "operations": {
            name: {"action": "receive" if name == "records" else "send", "channel": {"$ref": f"#/channels/{name}"}}
            for name in messages
        },
    }


def pages() -> dict[str, str]:
    documents = {f"{name}.schema.json": schema(model) for name, model in RESULTS.items()}
    return {
        "settings.md": NOTICE + settings_page(),
        "metrics.md": NOTICE + metrics_page(),
        "messages.md": NOTICE + messages_page(),
        **{n: json.dumps(value, indent=2) + "\n" for n, value in (documents | {"asyncapi.json": asyncapi()}).items()},
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
