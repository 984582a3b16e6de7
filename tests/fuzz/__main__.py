"""`python -m tests.fuzz --cases N [--seed S]` prints each finding, and fails if there is one."""

import argparse
import os
import sys
import time

from tests.fuzz.runner import fuzz

parser = argparse.ArgumentParser(
    "python -m tests.fuzz", description="Read damaged files and pages under guard."
)
parser.add_argument("--cases", type=int, default=200_000, help="how many cases to run")
parser.add_argument("--seed", type=int, default=0, help="the seed of the first case; the others count up")
arguments = parser.parse_args()
os.environ.setdefault("PARQUET_VEC_CHECKED", "1")  # for the processes that run the cases

started, failures = time.perf_counter(), 0
for seed, finding in fuzz(range(arguments.seed, arguments.seed + arguments.cases)):
    failures += 1
    print(f"Failed: python -m tests.fuzz --cases 1 --seed {seed}\n{finding}", flush=True)
rate = arguments.cases / (time.perf_counter() - started)
print(f"{arguments.cases:,} cases, {failures:,} failed, {rate:,.0f} a second")
sys.exit(bool(failures))
