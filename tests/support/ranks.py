"""Programs that run as the ranks of a `torch.distributed` group, on the loopback address."""

import json
import sys

from tests.support.processes import output_of, start_python


def on_gloo_ranks(world_size, program, path, group_file):
    """What a program prints as JSON on each rank. It gets a path, the group's file and its rank."""
    shared = {"WORLD_SIZE": world_size, "LOCAL_WORLD_SIZE": world_size, "MASTER_ADDR": "127.0.0.1"}
    shared |= {"OMP_NUM_THREADS": 1, "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    ranks = [
        start_python(program, path, group_file, n, environment=shared | {"RANK": n, "LOCAL_RANK": n})
        for n in range(world_size)
    ]
    try:
        return [json.loads(output_of(rank).splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
