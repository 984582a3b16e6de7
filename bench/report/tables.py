"""Results as tables, for a terminal or for Markdown."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from statistics import geometric_mean
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.filesize import decimal as file_size
from rich.table import Table

from bench.model import Result, Role, Score
from bench.report.summary import Row, rows, thread_counts, thread_label

LEGEND = (
    "Times are medians in milliseconds, each library at its best setting. Ratio: the fastest rival's time "
    "over ours; columns in brackets are not part of it. Floor: reading the bytes, plus the codec, plus "
    "writing the result once. GIL: the share of our read that holds it."
)


class Sheet(NamedTuple):
    """A table of text. Each row maps headings to cells."""

    title: str
    rows: list[dict[str, str]]

    def grid(self) -> list[list[str]]:
        """The headings, then the rows."""
        headings = list(dict.fromkeys(heading for row in self.rows for heading in row))
        headings.sort(key=lambda heading: heading in ("ratio", "floor", "GIL"))
        return [headings, *([row.get(heading, "") for heading in headings] for row in self.rows)]


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"


def _figure(score: Score, unit: str) -> str:
    if score.differs:
        return "DIFFERS"
    if score.value is None:
        return "FAILED" if score.role == Role.OURS else "cannot"
    if unit in ("requests", "hand-offs"):
        return f"{score.value:.0f}"
    return _milliseconds(score.value) if unit == "s" else file_size(int(score.value))


def _case_row(result: Result) -> dict[str, str]:
    row = {"case": result.case.partition("/")[2]}
    for score in result.scores:
        row[f"({score.name})" if score.role == Role.REFERENCE else score.name] = _figure(score, result.unit)
    if result.ratio:
        row["ratio"] = f"{result.ratio:.2f}x"
    if result.floor:
        row["floor"] = _milliseconds(sum(result.floor.values()))
    if result.gil_share is not None:
        row["GIL"] = f"{result.gil_share:.0%}"
    return row


def _counts_row(result: Result, count: str) -> dict[str, str]:
    sizes = {score.name: file_size(score.counts[count]) for score in result.scores if count in score.counts}
    return {"case": result.case.partition("/")[2], **sizes}


def _verdict(row: Row, counts: list[int]) -> str:
    if any(result.failed for result in row.results):
        return "FAILED"
    if row.target.mean is None:
        return ""
    if any(len(row.ratios(threads)) < row.size for threads in counts):
        return "incomplete"
    return f"misses {', '.join(misses)}" if (misses := row.misses(counts)) else "met"


def _summary_row(row: Row, counts: list[int]) -> dict[str, str]:
    target, rated = row.target, min(len(row.ratios(n)) for n in thread_counts(row.results))
    cells = {
        "Cases": target.title,
        "Count": str(row.size) if rated == row.size else f"{rated} of {row.size}",
        "Target: mean, worst": f"{target.mean:g}x, {target.worst:g}x" if target.mean else "none",
    }
    for threads in counts:
        ratios = row.ratios(threads)
        cells[thread_label(threads)] = f"{geometric_mean(ratios):.2f}x, {min(ratios):.2f}x" if ratios else ""
    limited = target.gil and row.gil_share is not None
    worst = min((result for result in row.results if result.ratio), key=attrgetter("ratio"), default=None)
    return cells | {
        "GIL (limit)": f"{row.gil_share:.1%} ({target.gil:.0%})" if limited else "",
        "Verdict": _verdict(row, counts),
        "Worst case": worst.case if worst else "",
    }


def summary(results: list[Result]) -> Sheet:
    """Each row's geometric mean and worst ratio at each thread count, beside its targets."""
    return Sheet("Summary", [_summary_row(row, thread_counts(results)) for row in rows(results)])


def published_summary(results: list[Result]) -> Sheet:
    """The summary as users see it: the ratios, without the targets and verdicts that guide development."""
    shown = ["Cases", "Count", *map(thread_label, thread_counts(results))]
    return Sheet("Summary", [{heading: row[heading] for heading in shown} for row in summary(results).rows])


def sheets(results: list[Result]) -> Iterator[Sheet]:
    """A table for each suite's cases and one for each of their counts, then one of errors."""
    suites = defaultdict(list)
    for result in results:
        suites[f"{result.suite}, {thread_label(result.threads)}"].append(result)
    for title, own in suites.items():
        yield Sheet(title, [_case_row(result) for result in own])
        for count in sorted({count for result in own for score in result.scores for count in score.counts}):
            yield Sheet(f"{title}: {count.replace('_', ' ')}", [_counts_row(result, count) for result in own])
    errors = [
        {"case": result.case, "threads": str(result.threads), "contender": score.name, "error": score.error}
        for result in results
        for score in result.scores
        if score.error
    ]
    if errors:
        yield Sheet("Errors", errors)


def origins(results: list[Result]) -> list[str]:
    """A sentence for each machine, set of files and set of versions that these results come from."""
    return [f"Measured on {origin}." for origin in dict.fromkeys(result.measured_on for result in results)]


def _printable(text: str) -> str:
    # Errors and case names can quote a user's file.
    return text if text.isprintable() else repr(text)[1:-1]


def show(tables: list[Sheet], paragraphs: list[str]) -> None:
    """Print for a terminal."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    for sheet in tables:
        headings, *cells = sheet.grid()
        table = Table(title=sheet.title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
        for number, heading in enumerate(headings):
            table.add_column(heading, justify="right" if number else "left", overflow="fold")
        for row in cells:
            table.add_row(*map(_printable, row))
        console.print(table)
    console.print(*paragraphs, sep="\n")


def markdown_table(sheet: Sheet) -> str:
    """A table as Markdown, without its title."""
    escapes = str.maketrans({character: f"\\{character}" for character in "\\|<[*`"})
    headings, *cells = ([_printable(cell).translate(escapes) for cell in row] for row in sheet.grid())
    lines = [headings, ["---", *["---:"] * (len(headings) - 1)], *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown(tables: list[Sheet], paragraphs: list[str]) -> str:
    """What `show` prints, as Markdown."""
    return "\n\n".join([*paragraphs, *(f"## {sheet.title}\n\n{markdown_table(sheet)}" for sheet in tables)])
