"""`warmup`."""

import click

from parquet_vec.cli.arguments import json_option
from parquet_vec.cli.export.formats import json_line
from parquet_vec.cli.output import progress_bar, write
from parquet_vec.kernels.runtime.jit import Kernel


@click.command()
@json_option
def warmup(as_json: bool) -> None:
    """Compile and cache every kernel that is not compiled already."""
    from parquet_vec.kernels.toolchain.build import all_kernels  # only now, since it loads LLVM

    kernels = all_kernels()
    with progress_bar() as bar:
        folders = [_stored_folder(kernel) for kernel in bar.track(kernels, description="Compiling")]
    folder = max(set(folders), key=folders.count)
    summary = {"kernels": len(kernels), "cache": folder}
    write([json_line(summary) if as_json else f"{len(kernels)} kernels are cached in {folder}"])


def _stored_folder(kernel: Kernel) -> str:
    """Load or compile a kernel, and return the folder in which later processes will find it."""
    from parquet_vec.kernels.toolchain import objects

    kernel.load()
    found = objects.find(kernel.name)
    if not found:
        raise OSError("the kernel cache is not writable; set NUMBA_CACHE_DIR to a folder that is")
    return found[0]
