"""The results file as a Markdown table and a chart."""

import json
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.service.cells import CELLS, Cell

PEERS = {
    "confluent": "confluent-kafka + IncrementalPCA",
    "quix": "Quix Streams + IncrementalPCA",
    "gram": "confluent-kafka + Gram sketch",
}
Rates = dict[Cell, dict[str, float]]


def load(path: Path) -> Rates:
    """Median records a second, for the cells in which eigenstream ran."""
    results = json.loads(path.read_text())
    return {
        cell: {name: median(runs["rates"]) for name, runs in results[cell.name].items()}
        for cell in CELLS.values()
        if "eigenstream" in results.get(cell.name, {})
    }


def target(cell: Cell, peer: str) -> float:
    """The ratio that the project aims for. Where it has set none, that is not to lose."""
    if peer == "confluent":
        return 3 if cell.plain else 1 if cell.form == "avro" or cell.batch_records == (1, 1) else 2
    if not cell.plain:
        return 1
    return 5 if peer == "quix" else 1 if cell.form == "f32" else 2


def markdown(rates: Rates) -> str:
    lines = [["Records", "eigenstream", *PEERS.values()], ["---", *["---:"] * (1 + len(PEERS))]]
    for cell, own in rates.items():
        lines.append([cell.label, _thousands(own["eigenstream"]), *(_versus(cell, own, p) for p in PEERS)])
    for label, cells in (("plain JSON and f32", [c for c in rates if c.plain]), ("all cells", list(rates))):
        ratios = ([rates[c]["eigenstream"] / rates[c][p] for c in cells if p in rates[c]] for p in PEERS)
        means = (f"{geometric_mean(column):.1f}x" if column else "" for column in ratios)
        lines.append([f"Geometric mean, {label}", "", *means])
    legend = (
        "Thousands of records a second, and in brackets how many times as fast eigenstream is. "
        "Bold is under the target; a dagger marks a loss."
    )
    return "\n".join([*(f"| {' | '.join(line)} |" for line in lines), "", legend])


def _thousands(rate: float) -> str:
    return f"{rate / 1000:,.{1 if rate < 100_000 else 0}f}"


def _versus(cell: Cell, rates: dict[str, float], peer: str) -> str:
    if peer not in rates:
        return ""
    ratio = rates["eigenstream"] / rates[peer]
    text = f"{ratio:.2f}x †" if ratio < 1 else f"{ratio:.1f}x"
    return f"{_thousands(rates[peer])} ({f'**{text}**' if ratio < target(cell, peer) else text})"


def chart(rates: Rates, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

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
        axes.set_yticks(range(len(rates)), [cell.label for cell in rates])
        axes.set_ylim(len(rates) - 0.5, -0.5)
        axes.minorticks_off()
        axes.axvline(1, color="#444444", linewidth=1)
        axes.grid(color="#e6e6e6")
        axes.spines[:].set_visible(False)
        axes.set_xlabel("eigenstream's records a second over each peer's; left of 1x is a loss")
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
        figure.savefig(path, metadata={"Date": None})
