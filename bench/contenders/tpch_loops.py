"""TPC-H Q1, Q6 and Q12 as compiled loops over batches from any feed.

Money stays in hundredths, so answers compare exactly. Q1 gives the sums and the count behind its averages.
Conditions are joined by `&`, because each `and` would be a branch that the processor cannot predict.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

Feed = Callable[[Path, list[str], list[str]], Iterable[Iterable[Any]]]
"""Takes a file, its number columns and its text columns, and gives those columns of each batch in order.

A column of numbers is a vector or an array, and a column of text is a dictionary vector.
"""

Q1_LAST_DAY, YEAR_START, YEAR_END = date(1998, 9, 2), date(1994, 1, 1), date(1995, 1, 1)
SHIP_MODES, HIGH_PRIORITIES = ["MAIL", "SHIP"], ["1-URGENT", "2-HIGH"]
_LAST_DAY, _START, _END = ((day - date(1970, 1, 1)).days for day in (Q1_LAST_DAY, YEAR_START, YEAR_END))


@njit(nogil=True, cache=True)
def _q1(shipdate, quantity, price, discount, tax, returnflag, linestatus):
    sums = np.zeros((len(returnflag.dictionary), len(linestatus.dictionary), 6), np.int64)
    for row in range(len(shipdate)):
        if shipdate[row] <= _LAST_DAY:
            discounted = price[row] * (100 - discount[row])
            group = sums[returnflag[row], linestatus[row]]
            group[0] += quantity[row]
            group[1] += price[row]
            group[2] += discounted
            group[3] += discounted * (100 + tax[row])
            group[4] += discount[row]
            group[5] += 1
    return sums


def q1(feed: Feed, lineitem: Path, orders: Path) -> list[tuple]:
    """The pricing summary. A batch is grouped by codes, and the batches are merged by labels."""
    totals = defaultdict(int)
    columns = ["l_shipdate", "l_quantity", "l_extendedprice", "l_discount", "l_tax"]
    for *numbers, returnflag, linestatus in feed(lineitem, columns, ["l_returnflag", "l_linestatus"]):
        sums = _q1(*numbers, returnflag, linestatus)
        flags, statuses = returnflag.dictionary.to_pylist(), linestatus.dictionary.to_pylist()
        for flag, status in np.argwhere(sums[:, :, -1]).tolist():
            totals[flags[flag], statuses[status]] += sums[flag, status]
    return [(*group, *totals[group].tolist()) for group in sorted(totals)]


@njit(nogil=True, cache=True)
def _q6(shipdate, quantity, price, discount):
    revenue = 0
    for row in range(len(shipdate)):
        in_year = (shipdate[row] >= _START) & (shipdate[row] < _END)
        wanted = in_year & (discount[row] >= 5) & (discount[row] <= 7) & (quantity[row] < 2400)
        revenue += wanted * price[row] * discount[row]
    return revenue


def q6(feed: Feed, lineitem: Path, orders: Path) -> list[tuple]:
    """The forecast revenue change."""
    columns = ["l_shipdate", "l_quantity", "l_extendedprice", "l_discount"]
    return [(sum(_q6(*batch) for batch in feed(lineitem, columns, [])),)]


@njit(nogil=True, cache=True)
def _mark_low_priority(orderkey, priority, is_low):
    labels = priority.dictionary
    is_high = [labels.equals(n, b"1-URGENT") or labels.equals(n, b"2-HIGH") for n in range(len(labels))]
    for row in range(len(orderkey)):
        is_low[orderkey[row]] = not is_high[priority[row]]


@njit(nogil=True, cache=True)
def _q12(orderkey, shipdate, commitdate, receiptdate, shipmode, is_low, counts):
    wanted = np.empty(len(orderkey), np.bool_)
    for row in range(len(orderkey)):
        is_late = (shipdate[row] < commitdate[row]) & (commitdate[row] < receiptdate[row])
        wanted[row] = is_late & (receiptdate[row] >= _START) & (receiptdate[row] < _END)
    for row in range(len(orderkey)):
        if wanted[row]:
            counts[0, is_low[orderkey[row]]] += shipmode.dictionary.equals(shipmode[row], b"MAIL")
            counts[1, is_low[orderkey[row]]] += shipmode.dictionary.equals(shipmode[row], b"SHIP")


def q12(feed: Feed, lineitem: Path, orders: Path) -> list[tuple]:
    """Late lines by shipping mode and order priority. The join is an array indexed by order key."""
    is_low = np.zeros(0, np.uint8)
    for orderkey, priority in feed(orders, ["o_orderkey"], ["o_orderpriority"]):
        is_low.resize(max(len(is_low), np.max(orderkey) + 1), refcheck=False)
        _mark_low_priority(orderkey, priority, is_low)
    counts = np.zeros((len(SHIP_MODES), 2), np.int64)
    for batch in feed(
        lineitem, ["l_orderkey", "l_shipdate", "l_commitdate", "l_receiptdate"], ["l_shipmode"]
    ):
        _q12(*batch, is_low, counts)
    return [(mode, *row) for mode, row in zip(SHIP_MODES, counts.tolist(), strict=True)]
