"""The memory that a container allows, from made-up cgroup files."""

import pickle

import pytest

import parquet_vec as pv
from parquet_vec.system.memory import usable_memory
from tests.support.processes import run_python

V1 = "5:cpu:/\n4:memory:/docker/abc\n0::/\n"
UNLIMITED_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/\n", {"memory.max": 1000}, 1000),
        ("0::/\n", {"memory.max": "max"}, None),
        ("0::/pod/a:b\n", {"pod/a:b/memory.max": 1000, "pod/other/memory.max": 10}, 1000),
        ("0::/pod/job\n", {"pod/job/memory.max": 2000, "pod/memory.max": 1000}, 1000),
        (V1, {"memory/memory.limit_in_bytes": 1000}, 1000),
        (V1, {"memory/docker/abc/memory.limit_in_bytes": 1000}, 1000),
        (V1, {"memory/memory.limit_in_bytes": UNLIMITED_V1}, None),
    ],
)
def test_the_least_limit_of_a_group_and_those_above_it_counts(tmp_path, groups, limits, expected):
    machine = usable_memory(str(tmp_path))
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": f"{n}\n" for name, n in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_memory(str(tmp_path)) == (expected or machine)


def test_the_default_limit_is_that_of_the_process_that_reads():
    program = """
        import pickle, sys
        from unittest import mock

        with mock.patch("os.sysconf", lambda name: 1000):
            import parquet_vec
        print(*(limits.result_bytes for limits in pickle.loads(bytes.fromhex(sys.argv[1]))))
    """
    sent = [pv.Limits(page_bytes=5), pv.Limits(result_bytes=7)]
    assert pickle.loads(pickle.dumps(sent)) == sent
    assert run_python(program, pickle.dumps(sent).hex()) == "1000000 7"
