"""python -m benchmarks.service [COMMAND]: with no command, the throughput table."""

import argparse
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.service import resources, responsiveness, table
from benchmarks.service.cells import CELLS
from benchmarks.service.throughput import throughput
from tests.support.java_cluster import FAST_JVM
from tests.support.launch import start_broker

CONTENDERS = ["eigenstream", "drift-off", *table.PEERS, "fetch"]
RESULTS = Path("benchmarks/results/service.json")
CHART = Path("docs/images/throughput.svg")
COMMANDS = {
    throughput: {
        "cells": list(CELLS),
        "contenders": CONTENDERS,
        "every_peer": False,
        "runs": 1,
        "seconds": 1.5,
        "long_seconds": 11,
        "results": RESULTS,
        "chart": None,
    },
    responsiveness.latency: {"seconds": 30},
    responsiveness.idle: {"seconds": 30},
    responsiveness.startup: {"runs": 5},
    resources.memory: {"records": 20_000_000, "form": "f32"},
    resources.checkpoints: {"records": 20_000_000, "form": "f32", "runs": 3},
    resources.replicas: {"records": 2_000_000, "form": "objects", "runs": 3},
    resources.restore: {"seconds": 150},
}


def _cells(patterns: str) -> list[str]:
    names = [name for name in CELLS if any(fnmatch(name, pattern) for pattern in patterns.split(","))]
    if not names:
        raise argparse.ArgumentTypeError(f"the cells are {', '.join(CELLS)}")
    return names


OPTIONS = {
    "cells": {"type": _cells, "help": "names or globs, such as 'f32-*,zstd'"},
    "contenders": {"nargs": "+", "choices": CONTENDERS},
    "runs": {"type": int, "help": "how many runs the median is taken over"},
    "seconds": {"type": float, "help": "how long the timed part lasts"},
    "long_seconds": {"type": float, "help": "the same for the service in the headline cells"},
    "every_peer": {"action": "store_true", "help": "run Quix Streams and the Gram sketch in every cell"},
    "chart": {"type": Path, "help": f"where to write the chart, as SVG; for the default results, {CHART}"},
    "records": {"type": int},
    "form": {"choices": ["objects", "arrays", "f32"]},
    "results": {"type": Path, "help": "the JSON file that finished cells go to; the tables go beside it"},
}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service")
    commands = parser.add_subparsers()
    for measure, defaults in COMMANDS.items():
        command = commands.add_parser(measure.__name__, help=measure.__doc__)
        command.set_defaults(measure=measure)
        for name, default in defaults.items():
            command.add_argument(f"--{name.replace('_', '-')}", default=default, **OPTIONS[name])
    render = commands.add_parser("table", help=table.__doc__)
    render.add_argument("--results", type=Path, default=RESULTS)
    render.add_argument("--chart", **OPTIONS["chart"])
    named = arguments and arguments[0] in (*commands.choices, "-h", "--help")
    options = parser.parse_args(arguments if named else ["throughput", *arguments])

    if "measure" in options:
        subprocess.run([sys.executable, "-m", "eigenstream_service.warmup"], check=True)  # so that no run compiles
        with start_broker(jvm=FAST_JVM) as broker:
            options.measure(broker, options)
    if "results" in options:
        results = table.load(options.results)
        print(text := table.markdown(results))
        options.results.with_suffix(".md").write_text(text)
        if chart := options.chart or (options.results == RESULTS and CHART):
            table.chart(results, chart)


if __name__ == "__main__":
    main(sys.argv[1:])
