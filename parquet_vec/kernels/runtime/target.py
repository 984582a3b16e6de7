"""What a primitive may ask about the processor that it is being compiled for."""

from __future__ import annotations


def is_arm() -> bool:
    """Return whether the target processor is a 64-bit ARM."""
    from parquet_vec.kernels.toolchain.processors import jit_target

    return jit_target().triple.startswith(("aarch64", "arm64"))


def has_feature(name: str) -> bool:
    """Return whether compiled code may use a feature of the target processor, given LLVM's name for it."""
    from numba import config

    from parquet_vec.kernels.toolchain.processors import jit_target

    # Numba makes machine code of its own first, and aborts on an instruction that its settings forbid.
    if config.CPU_FEATURES is not None and f"+{name}" not in config.CPU_FEATURES.split(","):
        return False
    if config.CPU_FEATURES is None and name.startswith("avx") and not config.ENABLE_AVX:
        return False
    return name in jit_target().allowed_features()
