"""The share of a one-thread read that holds the GIL, by sampling. It needs to know nothing of the reader.

A timer's signal interrupts the thread, and a compiled handler asks whether the thread holds the GIL. The time
since the last signal goes to that answer, since signals merge while a system call runs.
"""

import ctypes
import signal
import threading
import time
from functools import cache
from typing import Any

import numpy as np
from numba import carray, cfunc, types
from numba.extending import intrinsic

from bench.model import Entry

_INTERVAL_SECONDS = 100e-6
_SAMPLED_NANOSECONDS = 100e6
_MAX_RUNS = 1000
_RELEASED, _HELD, _READING, _LAST, _SECONDS, _NANOSECONDS = range(_SLOTS := 6)
_state = np.zeros(_SLOTS, np.int64)

_libc = ctypes.CDLL(None)
_set_handler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(("signal", _libc))
_clock = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p)(("clock_gettime", _libc))
_this_thread = ctypes.CFUNCTYPE(ctypes.c_size_t)(("pthread_self", _libc))
_holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))


@intrinsic
def _pointer(context, address):
    def emit(context, builder, signature, arguments):
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), emit


@cache
def _handler() -> Any:
    # Compiled code would take a constant copy of a global array, so it is given the address.
    address, reader, clock = _state.ctypes.data, threading.get_ident(), time.CLOCK_MONOTONIC

    @cfunc(types.void(types.intc))
    def sample(number):
        if _this_thread() == reader:
            state = carray(_pointer(address), _SLOTS, np.int64)
            _clock(clock, state[_SECONDS:].ctypes.data)
            now = state[_SECONDS] * 10**9 + state[_NANOSECONDS]
            if state[_READING]:
                state[_HELD if _holds_gil() else _RELEASED] += now - state[_LAST]
            state[_LAST] = now

    return sample


def gil_share(entry: Entry) -> float | None:
    """The share over as many runs as fill a tenth of a second. Only the main thread may call this."""
    _set_handler(signal.SIGALRM, _handler().address)
    _state[:] = 0
    try:
        for _ in range(_MAX_RUNS):
            entry.prepare()
            # A first signal at a random moment keeps the samples of a short read from falling alike.
            signal.setitimer(
                signal.ITIMER_REAL, np.random.uniform(1e-6, _INTERVAL_SECONDS), _INTERVAL_SECONDS
            )
            _state[_LAST], _state[_READING] = time.clock_gettime_ns(time.CLOCK_MONOTONIC), 1
            result = entry.work()
            _state[_READING] = 0
            signal.setitimer(signal.ITIMER_REAL, 0)
            del result
            if _state[_HELD] + _state[_RELEASED] > _SAMPLED_NANOSECONDS:
                break
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    sampled = _state[_HELD] + _state[_RELEASED]
    return float(_state[_HELD] / sampled) if sampled else None
