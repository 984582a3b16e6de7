"""Compiles every kernel ahead of time, for a wheel."""

from __future__ import annotations

import multiprocessing
import os
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module

from parquet_vec.kernels.runtime.jit import Kernel
from parquet_vec.kernels.toolchain import objects, sources
from parquet_vec.kernels.toolchain.processors import Target, shipped_targets
from parquet_vec.system.resources import usable_cpus

_MOST_PROCESSES = 4  # each takes about 300 MB, and compiles the common helpers again


def all_kernels() -> list[Kernel]:
    """Every kernel in the package."""
    modules = pkgutil.walk_packages([sources.FOLDER], f"{sources.PACKAGE}.")
    # The toolchain defines no kernels, and its compiler imports Numba.
    names = [module.name for module in modules if not module.name.startswith(__package__)]
    return [kernel for name in names for kernel in _kernels_of(name)]


def _kernels_of(module: str) -> list[Kernel]:
    kernels = [member for member in vars(import_module(module)).values() if isinstance(member, Kernel)]
    return [kernel for kernel in kernels if sources.module_of(kernel.name) == module]


def compile_for_wheel(folder: str) -> None:
    """Fill a folder with what `objects.SHIPPED_FOLDER` should hold. Numba must not have been imported."""
    modules = dict.fromkeys(sources.module_of(kernel.name) for kernel in all_kernels())
    processes = min(usable_cpus(), _MOST_PROCESSES)
    for target in shipped_targets():
        # Numba takes its target from the environment, once for each process.
        with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _aim_at, (target,)) as pool:
            list(pool.map(partial(_compile_module, os.path.join(folder, target.cpu), target), modules))


def _aim_at(target: Target) -> None:
    """Make Numba compile for a target, and ignore the settings of whoever builds the wheel."""
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ.update(NUMBA_CPU_NAME=target.cpu, NUMBA_CPU_FEATURES=target.features)


def _compile_module(folder: str, target: Target, module: str) -> None:
    from parquet_vec.kernels.toolchain.compiler import object_code

    for kernel in _kernels_of(module):
        objects.write(folder, kernel.name, target, object_code(*kernel.definition()))
