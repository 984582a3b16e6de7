"""The processors that kernels are compiled for."""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm


class Target(NamedTuple):
    """A kind of processor, in LLVM's terms."""

    triple: str
    cpu: str
    features: str
    """The instructions that are allowed and forbidden, as in `+ssse3,-avx2`."""

    def allowed_features(self) -> set[str]:
        """The names of the features that code for this target may use."""
        return {feature[1:] for feature in self.features.split(",") if feature.startswith("+")}

    def machine(self) -> llvm.TargetMachine:
        """LLVM's code generator for this target. Its code may be linked at any address."""
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.initialize_native_asmparser()
        return llvm.Target.from_triple(self.triple).create_target_machine(
            self.cpu, self.features, opt=3, codemodel="jitdefault", jit=True
        )


_SSE4 = "+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3"
_AVX2 = f"{_SSE4},+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
_SHIPPED = (
    Target("aarch64-unknown-linux-gnu", "generic", ""),
    Target("x86_64-unknown-linux-gnu", "x86-64-v3", _AVX2),
    Target("x86_64-unknown-linux-gnu", "x86-64-v2", _SSE4),
)


def shipped_targets() -> list[Target]:
    """The targets that a wheel for this platform holds kernels for, the fastest first."""
    triple = llvm.get_process_triple()
    if "-linux" not in triple:
        return []
    architecture = triple.partition("-")[0]
    return [
        target for target in _SHIPPED if "-linux" in triple and target.triple.startswith(f"{architecture}-")
    ]


@cache
def usable_shipped_target() -> Target | None:
    """The shipped target that this machine runs: the one that `NUMBA_CPU_NAME` names, or else the fastest."""
    usable = [target for target in shipped_targets() if not missing_features(target)]
    named = [target for target in usable if target.cpu == os.environ.get("NUMBA_CPU_NAME")]
    return next(iter(named or usable), None)


@cache
def jit_target() -> Target:
    """The target of kernels that are compiled here: this machine, unless Numba's variables name another."""
    cpu = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        features = "" if os.environ.get("NUMBA_CPU_NAME") == "generic" else _host_features().flatten()
    return Target(llvm.get_process_triple(), cpu, features)


@cache
def _host_features() -> llvm.FeatureMap:
    """Whether each feature can be used. LLVM denies one whose registers the system does not save."""
    try:
        return llvm.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on every system
        return llvm.FeatureMap()


def missing_features(target: Target) -> list[str]:
    """The features of a target that this machine lacks."""
    needed = target.allowed_features()
    for family in _SHIPPED:
        if family.cpu == target.cpu:
            needed |= family.allowed_features()
    # On x86 LLVM gives a verdict on every feature. Elsewhere it is silent about many that the processor has.
    return sorted(name for name in needed if not _host_features().get(name, True))
