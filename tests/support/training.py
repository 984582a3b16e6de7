"""What the loader's tests share."""

from tests.support.writers import write


def small_pages(table, **options):
    """A file whose pages are as small beside a test's buffer as usual pages are beside the default one."""
    return write(
        table, **{"data_page_size": 2048, "write_batch_size": 16, "dictionary_pagesize_limit": 2048} | options
    )


def ids_of(batches):
    """The "id" column of each batch."""
    return [batch["id"].to_pylist() for batch in batches]
