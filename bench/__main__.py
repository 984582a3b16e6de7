"""Race parquet_vec against Polars, pyarrow, DuckDB and arrow-rs, and check that the results are equal."""

import argparse
import sys
from pathlib import Path

from bench.cases import select
from bench.cases.case import Case
from bench.contenders import nginx
from bench.data.files import DEFAULT_FOLDER, Data
from bench.model import Result
from bench.report import chart, record, tables
from bench.runner import DEFAULT_SECONDS, run

ROOT = Path(__file__).parents[1]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add(
        "-k",
        nargs="+",
        action="extend",
        default=[],
        metavar="GLOB",
        help="rows, suites or cases: 'types/dec*'",
    )
    add("--file", type=Path, action="append", default=[], help="race on this Parquet file")
    add("--list", action="store_true", help="name the selected cases and their rows of the summary, and stop")
    add("--paths", action="store_true", help="generate the selected cases' files, name them, and stop")
    add("--threads", type=int, nargs="+", help="thread counts (default: 1, or 1 2 with --publish)")
    add("--seconds", type=float, default=DEFAULT_SECONDS, help="repeat each case for at least this long")
    add("--scale", type=float, default=1.0, help="multiply the row counts by this")
    add("--confirm", action="store_true", help="use the second set of files: other values and shapes")
    add("--data", type=Path, default=DEFAULT_FOLDER, help="keep generated files here (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="update the cases in this file, with the settings that won")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--publish", action="store_true", help="use the second set, and update bench/results.* and the docs")
    return parser


def _publish(new: list[Result]) -> None:
    results = record.update(ROOT / "bench/results.json", new)
    record.write_cases(ROOT / "bench/results.md", results)
    print(record.write_summary(ROOT / "docs/performance.md", results))
    chart.draw(results, ROOT / "docs/performance.png")


def main(arguments: list[str] | None = None) -> int:
    """Run the command. The status is 1 if we failed a case or a result differed."""
    parser = _parser()
    options = parser.parse_args(arguments)
    thread_counts = options.threads or ([1, 2] if options.publish else [1])
    if unknown := [pattern for pattern in options.k if not select([pattern])]:
        parser.error(f"no row, suite or case matches {unknown[0]!r}; see --list")
    if missing := [path for path in options.file if not path.is_file()]:
        parser.error(f"no file {missing[0]}")
    if min(*thread_counts, options.scale) <= 0:
        parser.error("--threads and --scale must be positive")
    if options.publish and options.file:
        parser.error("--publish is for the benchmark's own files; leave out --file")
    cases = [Case(f"file/{path.name}", [path], options={"mapped": True}) for path in options.file]
    cases += select(options.k or ([] if cases else ["*"]))
    data = Data(options.data, options.scale, options.confirm or options.publish)
    if options.list or options.paths:
        for case in cases:
            print(f"{case.name:50}", *(map(data.path, case.files) if options.paths else [case.row]))
        return 0

    if any(case.suite == "stores" for case in cases) and nginx.program() is None:
        parser.error(f"{nginx.MISSING}; or choose other cases with -k")
    results = run(cases, data, thread_counts, options.seconds)
    report = [*tables.sheets(results), tables.summary(results)], [tables.LEGEND, *tables.origins(results)]
    if options.markdown:
        print(tables.markdown(*report))
    else:
        tables.show(*report)
    if options.json:
        record.update(options.json, results)
    if options.publish:
        _publish(results)
    return int(any(result.failed for result in results))


if __name__ == "__main__":
    sys.exit(main())
