"""The headline chart: the ratio on each kind of table, as each library writes it by default."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.cases.defaults import KINDS
from bench.model import Result
from bench.report.summary import thread_counts, thread_label

_COLOURS = ["#2a6fb0", "#d9822b", "#3d8f5f", "#8a5fb0"]
_PANELS = [
    ("pyarrow", "snappy", "Written by pyarrow (Snappy)"),
    ("duckdb", "snappy", "Written by DuckDB (Snappy)"),
    ("polars", "zstd", "Written by Polars (Zstandard)"),
]
_TABLES = {
    "dictionaries": "Mostly\ndictionaries",
    "documents": "Long\ndocuments",
    "lines": "Short lines\nof text",
    "measurements": "Ids, times and\nmeasurements",
    "lineitem": "TPC-H\nlineitem",
}


def _draw_panel(axes: Axes, results: list[Result], writer: str, suite: str) -> None:
    ratios = {(result.case, result.threads): result.ratio for result in results}
    counts = thread_counts(results)
    height = 0.8 / len(counts)
    for turn, threads in enumerate(counts):
        for place, kind in enumerate(KINDS):
            y, colour = place - 0.4 + height * (turn + 0.5), _COLOURS[turn % len(_COLOURS)]
            if ratio := ratios.get((f"{suite}/{kind}-{writer}", threads)):
                axes.barh(y, ratio, height * 0.9, color=colour, alpha=0.55, label=thread_label(threads))
                axes.annotate(f"{ratio:.2f}x", (0, y), (3, 0), textcoords="offset points", va="center")
            if first := ratios.get((f"new-process/{kind}-{writer}", threads)):
                axes.plot(first, y, "D", color="black", markersize=4, label="First read of a new process")
    axes.axvline(1, color="black", linewidth=1)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)


def draw(results: list[Result], path: Path) -> None:
    """Draw the default-written files among these results."""
    figure = Figure((10, 4.8), dpi=150, layout="constrained")
    panels, legend = figure.subplots(1, len(_PANELS), sharex=True, sharey=True), {}
    for axes, (writer, suite, title) in zip(panels, _PANELS, strict=True):
        _draw_panel(axes, results, writer, suite)
        axes.set_title(title, fontsize=10)
        legend |= {label: mark for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    panels[0].set_yticks(range(len(KINDS)), [_TABLES[kind] for kind in KINDS])
    panels[0].set(xlim=(0, None), ylim=(len(KINDS) - 0.5, -0.5))
    hardware = results[0].measured_on.partition(";")[0]
    panels[1].set_xlabel(
        f"The fastest of Polars, pyarrow, DuckDB and arrow-rs: its time over ours. {hardware}."
    )
    labels = sorted(legend)
    figure.legend(
        [legend[label] for label in labels], labels, loc="outside lower center", ncols=5, frameon=False
    )
    figure.suptitle("parquet_vec on files written with no options", weight="bold")
    figure.savefig(path)
