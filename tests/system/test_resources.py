"""The memory and CPUs that a container allows, from made-up cgroup files."""

import pickle

import pytest

import parquet_vec as pv
from parquet_vec.system import resources
from parquet_vec.system.resources import usable_cpus, usable_memory
from tests.support.processes import run_python

V1 = "5:cpu:/\n4:memory:/docker/abc\n0::/\n"
UNLIMITED_V1 = 9223372036854771712


def write_groups(root, groups, limits):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": f"{n}\n" for name, n in limits.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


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
    write_groups(tmp_path, groups, limits)
    assert usable_memory(str(tmp_path)) == (expected or machine)


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/\n", {"cpu.max": "150000 100000"}, 2),
        ("0::/\n", {"cpu.max": "1000 100000"}, 1),
        ("0::/\n", {"cpu.max": "max 100000"}, 64),
        ("0::/\n", {"cpu.max": "9000000 100000"}, 64),
        ("0::/pod/job\n", {"pod/job/cpu.max": "max 100000", "pod/cpu.max": "300000 100000"}, 3),
        ("3:cpu,cpuacct:/docker/abc\n", {"cpu/cpu.cfs_quota_us": 4000, "cpu/cpu.cfs_period_us": 1000}, 4),
        (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64),
        (V1, {"cpu/cpu.cfs_period_us": 100000}, 64),
    ],
)
def test_a_quota_is_rounded_up_to_whole_cpus(tmp_path, monkeypatch, groups, limits, expected):
    monkeypatch.setattr(resources, "allowed_cpus", lambda: 64)
    write_groups(tmp_path, groups, limits)
    assert usable_cpus(str(tmp_path)) == expected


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
