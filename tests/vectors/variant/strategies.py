"""Values for VARIANT columns, and ways to shred them. Few keys are used, so that the two often meet."""

import datetime as dt
from decimal import Decimal

from hypothesis import strategies as st

keys = st.sampled_from(["a", "b", "é", "", "a.b"])
_primitives = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-200, 200),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(),
    st.builds("{}E-{}".format, st.integers(1 - 10**38, 10**38 - 1), st.integers(0, 38)).map(Decimal),
    st.text(max_size=80),
    st.binary(max_size=20),
    st.dates(),
    st.times(),
    st.datetimes(timezones=st.sampled_from([None, dt.UTC])),
    st.uuids(),
)
_values = st.recursive(
    _primitives, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=8
)
columns = st.lists(_values | st.dictionaries(keys, _values) | st.just(...), min_size=1, max_size=8)
shapes = st.recursive(
    st.sampled_from([None, int, str, float, bool, bytes, dt.date]),
    lambda inner: st.lists(inner, min_size=1, max_size=1) | st.dictionaries(keys, inner, min_size=1),
    max_leaves=6,
)
widths = st.integers(1, 4)
