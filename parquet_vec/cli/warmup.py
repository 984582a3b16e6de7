"""`warmup`."""

import pkgutil
from importlib import import_module

import click

from parquet_vec import kernels
from parquet_vec.cli.arguments import json_option
from parquet_vec.cli.export.formats import json_line
from parquet_vec.cli.output import progress_bar, write
from parquet_vec.kernels.runtime.jit import Kernel


@click.command()
@json_option
def warmup(as_json: bool) -> None:
    """Compile every kernel into the disk cache."""
    from parquet_vec.kernels.runtime.cache import KernelCache  # only now, since it imports Numba

    found = _all_kernels()
    folder = KernelCache.open(found[0].function).cache_path
    if folder is None:
        raise OSError("the kernel cache is not writable; set NUMBA_CACHE_DIR to a folder that is")
    with progress_bar() as bar:
        ready = [kernel.run for kernel in bar.track(found, description="Compiling")]
    summary = {"kernels": len(ready), "cache": folder}
    write([json_line(summary) if as_json else f"{len(ready)} kernels are cached in {folder}"])


def _all_kernels() -> list[Kernel]:
    names = [module.name for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}.")]
    members = (member for name in names for member in vars(import_module(name)).values())
    return list(dict.fromkeys(member for member in members if isinstance(member, Kernel)))
