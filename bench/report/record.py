"""The results file, which a run updates case by case, and the pages that are made from it."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bench.cases import CASES
from bench.model import Result, Role, Score
from bench.report import tables

_SUMMARY = re.compile(r"(?<=<!-- summary -->\n).*(?=<!-- end of summary -->)", re.DOTALL)


def _result(fields: dict[str, Any]) -> Result:
    scores = [Score(**score | {"role": Role(score["role"])}) for score in fields["scores"]]
    return Result(**{name: fields[name] for name in fields.keys() - {"ratio"}} | {"scores": scores})


def update(path: Path, new: list[Result]) -> list[Result]:
    """Put these results in place of their like in a JSON file, and return all that it then holds.

    Earlier results of a case that no longer exists are dropped.
    """
    rows = {case.name: case.row for case in CASES} | {result.case: result.row for result in new}
    earlier = map(_result, json.loads(path.read_text())) if path.exists() else []
    latest = {(result.case, result.threads): result for result in [*earlier, *new]}
    results = [
        replace(latest[case, threads], row=row)
        for threads in sorted({threads for _, threads in latest})
        for case, row in rows.items()
        if (case, threads) in latest
    ]
    lines = [json.dumps({"case": result.case, "ratio": result.ratio} | asdict(result)) for result in results]
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n")
    return results


def write_cases(path: Path, results: list[Result]) -> None:
    """Write the summary with its targets, and then every case, as Markdown."""
    sheets = [tables.summary(results), *tables.sheets(results)]
    body = tables.markdown(sheets, [tables.LEGEND, *tables.origins(results)])
    path.write_text(f"# Single cases\n\n`python -m bench --publish` writes this page.\n\n{body}\n")


def write_summary(page: Path, results: list[Result]) -> str:
    """Put the published summary between its two marks in a page, and return it."""
    table = tables.markdown_table(tables.published_summary(results))
    summary = "\n\n".join([table, *tables.origins(results)])
    page.write_text(_SUMMARY.sub(lambda _: f"\n{summary}\n\n", page.read_text()))
    return summary
