"""One decoder for each of the format's encodings.

A decoder's kernel takes a task's whole page table, and handles the pages whose `plan.decoder` is its own. It
writes a page's values, without nulls, at `page.found.decoded`. Unless it says otherwise, it returns 0, or -1
once it has left a fault in a page's row. Helpers take addresses, and every page is padded.
"""
