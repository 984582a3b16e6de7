"""The processor that Numba compiles for."""

from __future__ import annotations


def _target() -> tuple[str, str, str]:
    """Its triple, name and features."""
    from numba.core.registry import cpu_target

    return cpu_target.target_context.codegen().magic_tuple()


def is_arm() -> bool:
    """Whether it is a 64-bit ARM."""
    return _target()[0].startswith(("aarch64", "arm64"))


def has_feature(name: str) -> bool:
    """Whether it has a feature, by LLVM's name."""
    return f"+{name}" in _target()[2].split(",")
