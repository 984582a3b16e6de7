"""Runs cases in a child process, so that a crash or a hang names its seed and the run goes on."""

import faulthandler
import multiprocessing
import random
import signal
import traceback

import parquet_vec as pv
from parquet_vec.kernels.toolchain.build import all_kernels
from tests.fuzz.encrypted_cases import encrypted_case
from tests.fuzz.file_cases import file_case
from tests.fuzz.guards import guarded_memory
from tests.fuzz.page_cases import page_case
from tests.fuzz.snappy_cases import snappy_case
from tests.fuzz.thrift_cases import thrift_case
from tests.fuzz.variant_cases import variant_case

_SECONDS_FOR_A_CASE = 30


def run_case(seed):
    """Raise unless the case ends in a `ParquetError`, or in a result that no unwritten byte changes."""
    rng = random.Random(seed)
    (case,) = rng.choices(
        [page_case, thrift_case, variant_case, file_case, snappy_case, encrypted_case], [19, 9, 4, 55, 10, 3]
    )
    run = case(rng)
    choices = rng.getrandbits(64)
    reserves = seed % 4 == 3
    try:
        with guarded_memory(rng.choice([0xFF, 0xA5]), at_end=True, reserves=reserves):
            first = run(random.Random(choices))
    except pv.ParquetError:
        return
    with guarded_memory(rng.choice([0x00, 0x5A]), at_end=False, reserves=reserves):
        assert run(random.Random(choices)) == first, "the result depends on memory that was never written"


def _work(check, seeds, current, findings):
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    for kernel in all_kernels():  # to compile them can take longer than a case may
        kernel.load()
    for current.value in seeds:
        signal.alarm(_SECONDS_FOR_A_CASE)
        try:
            check(current.value)
        except BaseException:  # a panic in a Rust library is no Exception
            findings.send((current.value, traceback.format_exc()))
    signal.alarm(0)


def fuzz(seeds, check=run_case):
    """Yield the seed and the description of each case that fails, for a range of seeds."""
    context = multiprocessing.get_context("spawn")
    while seeds:
        current, (findings, sender) = context.RawValue("q", seeds.start - 1), context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(check, seeds, current, sender), daemon=True)
        child.start()
        sender.close()
        try:
            while True:
                yield findings.recv()
        except EOFError:
            child.join()
        if child.exitcode == 0:
            return
        assert current.value in seeds, "the child process did not start"
        yield current.value, "a hang" if child.exitcode == -signal.SIGALRM else f"exit code {child.exitcode}"
        seeds = range(current.value + 1, seeds.stop)
