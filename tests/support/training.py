"""What the loader's tests share."""

import json

import parquet_vec as pv
from tests.support.writers import write


def small_pages(table, **options):
    """A file whose pages are as small beside a test's buffer as usual pages are beside the default one."""
    return write(
        table, **{"data_page_size": 2048, "write_batch_size": 16, "dictionary_pagesize_limit": 2048} | options
    )


def ids_of(batches):
    """The "id" column of each batch."""
    return [batch["id"].to_pylist() for batch in batches]


def on_ranks(world_size, states, *arguments, **options):
    """A loader for each rank, which goes on from the states of another run's ranks, if there are any."""
    loaders = [pv.Loader(*arguments, rank=n, world_size=world_size, **options) for n in range(world_size)]
    if states is not None:
        for loader in loaders:
            loader.load_state_dict(json.loads(json.dumps(states)))
    return loaders
