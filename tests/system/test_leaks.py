"""A process that reads for a long time does not grow."""

import pyarrow.parquet as pq

from tests.support.builder import column_file, leaf
from tests.support.pages import Page
from tests.support.processes import linux_only, run_python


@linux_only
def test_ten_thousand_reads_leak_no_memory_descriptors_or_threads(large_file, tmp_path):
    pq.write_table(large_file[1].slice(0, 1000), small := tmp_path / "small.parquet")
    (damaged := tmp_path / "damaged.parquet").write_bytes(column_file(leaf(), [Page([1], body=b"")]))
    program = """
        import contextlib, gc, os, sys
        from pathlib import Path
        import parquet_vec as pv

        large, small, damaged = sys.argv[1:]

        def use(rounds):
            for round in range(rounds):
                pv.read_table(small).__arrow_c_stream__()
                pv.ParquetFile(small).read(read_dictionary=["word"], filters=[("n", ">", 5)])
                next(pv.iter_batches(small, 10))
                with contextlib.suppress(pv.CorruptFileError):
                    pv.read_table(damaged)
                if round % 50 == 0:
                    pv.read_table(large, threads=2)
                    next(pv.iter_batches(large, threads=2))
            held = [len(os.listdir(f"/proc/self/{name}")) for name in ("fd", "task")]
            gc.collect()
            pv.release_unused()
            resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
            return *held, sys.getallocatedblocks(), resident

        before = use(250)
        print(*(now - then for now, then in zip(use(2500), before)))
    """
    descriptors, threads, objects, resident = map(
        int, run_python(program, large_file[0], small, damaged).split()
    )
    assert descriptors <= 0
    assert threads <= 0
    assert objects < 1000
    assert resident < 16 << 20
