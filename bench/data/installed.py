"""The package as a user gets it: built into a wheel, with its kernels and its bytecode compiled."""

import hashlib
import subprocess
import sys
from pathlib import Path

from bench.data.files import Data

_ROOT = Path(__file__).parents[2]


class Installed:
    """A recipe for a folder that this checkout is installed in."""

    def __repr__(self) -> str:
        """It changes with any source file, so an edited checkout is installed again."""
        sources = b"".join(path.read_bytes() for path in sorted((_ROOT / "parquet_vec").rglob("*.py")))
        return f"Installed({hashlib.sha256(sources).hexdigest()})"

    def write(self, path: Path, data: Data) -> None:
        """Install it at `path`."""
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", path, _ROOT]
        subprocess.run(command, check=True)
