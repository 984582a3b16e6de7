"""Python programs run in a process of their own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


def start_python(code, *arguments, environment=None, **options):
    """Start a program that can import `tests`. Its output is piped, as text."""
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in (environment or {}).items()},
        text=True,
        **{"cwd": Path(__file__).parents[2], "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )


def output_of(process):
    """What a process prints. It must succeed."""
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run_python(code, *arguments, **options):
    """What a program prints. It must succeed."""
    return output_of(start_python(code, *arguments, **options))


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc or CPU affinity")
