"""The results file as Markdown tables and a chart."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.service.cells import CELLS, Cell
from benchmarks.service.timing import Run

PEERS = {
    "confluent": "confluent-kafka + IncrementalPCA",
    "quix": "Quix Streams + IncrementalPCA",
    "gram": "confluent-kafka + Gram sketch",
}
Runs = dict[str, Run]
Results = dict[Cell, Runs]

_LEGEND = (
    "Thousands of records a second. In brackets is how many times as fast eigenstream is as confluent-kafka + "
    "IncrementalPCA, or in the last table as that column's peer. Bold is under the target."
)


def load(path: Path) -> Results:
    """The medians of each contender's runs, for the cells in which eigenstream ran."""
    results = json.loads(path.read_text())

    def middle(runs: list[dict]) -> Run:
        return Run(*(median(run[key] for run in runs) for key in ("rate", "cpu_rate", "seconds")), runs[0]["setup"])

    return {
        cell: {name: middle(runs) for name, runs in results[cell.name].items()}
        for cell in CELLS.values()
        if "eigenstream" in results.get(cell.name, {})
    }


def markdown(results: Results) -> str:
    return "\n\n".join([*filter(None, (_plain(results), _others(results), _peers(results))), _LEGEND]) + "\n"


def _plain(results: Results) -> str:
    cells = {cell: runs for cell, runs in results.items() if cell.plain}
    rows = [
        [
            *(cell.label, f"{runs['eigenstream'].seconds:.0f} s", _rate(runs, "confluent")),
            *(_ours(cell, runs, "eigenstream"), _ours(cell, runs, "drift-off")),
            *(_for_cpu(runs), _rate(runs, "fetch")),
        ]
        for cell, runs in cells.items()
    ]
    means = [_mean(cells.values(), ratio) for ratio in (_ratio, lambda runs: _ratio(runs, "drift-off"), _cpu_ratio)]
    head = ["Records", "Timed for", PEERS["confluent"], "eigenstream", "`--drift off`", "For each CPU-second"]
    return _table([*head, "Only fetching"], rows and [*rows, ["Geometric mean", "", "", *means, ""]])


def _others(results: Results) -> str:
    cells = {cell: runs for cell, runs in results.items() if not cell.plain}
    rows = [
        [cell.label, _rate(runs, "confluent"), _ours(cell, runs, "eigenstream"), _for_cpu(runs)]
        for cell, runs in cells.items()
    ]
    means = ["Geometric mean", "", _mean(cells.values(), _ratio), _mean(cells.values(), _cpu_ratio)]
    return _table(["Records", PEERS["confluent"], "eigenstream", "For each CPU-second"], rows and [*rows, means])


def _peers(results: Results) -> str:
    def versus(runs: Runs, peer: str) -> str:
        return f"{_rate(runs, peer)} ({runs['eigenstream'].rate / runs[peer].rate:.1f}x)" if peer in runs else ""

    rows = [
        [cell.label, _rate(runs, "eigenstream"), versus(runs, "quix"), versus(runs, "gram")]
        for cell, runs in results.items()
        if runs.keys() & {"quix", "gram"}
    ]
    return _table(["Records", "eigenstream", PEERS["quix"], PEERS["gram"]], rows)


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---", *["---:"] * (len(head) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _ratio(runs: Runs, name: str = "eigenstream") -> float | None:
    return runs[name].rate / runs["confluent"].rate if runs.keys() >= {name, "confluent"} else None


def _cpu_ratio(runs: Runs) -> float | None:
    return runs["eigenstream"].cpu_rate / runs["confluent"].cpu_rate if "confluent" in runs else None


def _mean(cells: Iterable[Runs], ratio: Callable[[Runs], float | None]) -> str:
    ratios = list(filter(None, map(ratio, cells)))
    return f"{geometric_mean(ratios):.1f}x" if ratios else ""


def _ours(cell: Cell, runs: Runs, name: str) -> str:
    if not (ratio := _ratio(runs, name)):
        return _rate(runs, name)
    return f"{_rate(runs, name)} ({f'**{ratio:.1f}x**' if ratio < cell.target else f'{ratio:.1f}x'})"


def _for_cpu(runs: Runs) -> str:
    ratio = _cpu_ratio(runs)
    return _thousands(runs["eigenstream"].cpu_rate) + (f" ({ratio:.1f}x)" if ratio else "")


def _rate(runs: Runs, name: str) -> str:
    return _thousands(runs[name].rate) if name in runs else ""


def _thousands(rate: float) -> str:
    return f"{rate / 1000:,.{1 if rate < 100_000 else 0}f}"


def chart(results: Results, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rates = {cell: {name: run.rate for name, run in own.items()} for cell, own in results.items()}
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "eigenstream", "font.size": 9}):
        figure = Figure(figsize=(8.5, 1.4 + 0.24 * len(rates)), layout="constrained")
        axes = figure.subplots()
        for (peer, label), marker, colour in zip(PEERS.items(), "osD", ("#0072b2", "#e69f00", "#009e73"), strict=True):
            rows = [(row, own["eigenstream"] / own[peer]) for row, own in enumerate(rates.values()) if peer in own]
            axes.plot([x for _, x in rows], [y for y, _ in rows], marker, color=colour, label=label, markersize=5)
        axes.set_xscale("log")
        left, right = axes.get_xlim()
        ticks = [0.5, 1, 2, 3, 5, 10, 20, 50, 100]
        axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
        axes.set_xlim(min(left, 0.8), right)
        axes.set_yticks(range(len(rates)), [cell.label.replace("`", "") for cell in rates])
        axes.set_ylim(len(rates) - 0.5, -0.5)
        axes.minorticks_off()
        axes.axvline(1, color="#444444", linewidth=1)
        axes.grid(color="#e6e6e6")
        axes.spines[:].set_visible(False)
        axes.set_xlabel("eigenstream's records a second over each peer's; left of 1x is a loss")
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        figure.savefig(path, metadata={"Date": None})
