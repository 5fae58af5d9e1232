"""Writes docs/reference from the code: `uv run python docs/generate.py`. A test fails when it is stale."""

import json
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from eigenstream_service.cli.catalogue import COMMANDS
from eigenstream_service.cli.flags import Option, options
from eigenstream_service.messages.drift import Drift
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.messages.result import Result
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.pipeline.partition import REASONS
from eigenstream_service.runtime.dead_letters import HEADER_PREFIX, HEADERS

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Written by docs/generate.py. Change the code, then run it. -->\n"
RESULTS: dict[str, type[Result]] = {"importance": ImportanceResult, "pca": PcaResult}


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
        "the message says what.\n",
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


def messages_page() -> str:
    return "\n".join(
        [
            "# Messages\n",
            "A result is one JSON object with no NaN or Infinity in it, keyed by the input topic's name. Later\n"
            "releases may add fields. For tools there are JSON Schemas ([importance](importance.schema.json),\n"
            "[PCA](pca.schema.json)) and an [AsyncAPI document](asyncapi.json).\n",
            "## Both results\n",
            fields(Result),
            "## `<prefix>.importance`\n",
            fields(ImportanceResult, Result.model_fields),
            "## `<prefix>.pca`\n",
            f"{PcaResult.__doc__}\n",
            fields(PcaResult, Result.model_fields),
            "### `drift`\n",
            fields(Drift),
            "## `<prefix>.dead-letter`\n",
            "A dead letter keeps the record's key, value, headers and timestamp, and gains these UTF-8 headers,\n"
            "named as Kafka Connect names them. With `--dead-letter headers` nothing of the record is copied.\n",
            table(["Header", "Meaning"], ([f"`{HEADER_PREFIX}{n}`", text] for n, text in HEADERS.items())),
        ]
    )


def schema(model: type[Result]) -> dict[str, Any]:
    """Self-contained, in the draft that AsyncAPI embeds."""
    generated = model.model_json_schema(mode="serialization")
    definitions = generated.pop("$defs", {})

    def inlined(node: dict[str, Any]) -> dict[str, Any]:
        return definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **json.loads(json.dumps(generated), object_hook=inlined),
    }


def asyncapi() -> dict[str, Any]:
    headers = {f"{HEADER_PREFIX}{n}": {"type": "string", "description": text} for n, text in HEADERS.items()}
    headers[f"{HEADER_PREFIX}exception.class.name"]["enum"] = list(REASONS)  # type: ignore[assignment]
    messages = {
        "records": {"summary": "One or more feature records: JSON, Avro, or little-endian floats."},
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
