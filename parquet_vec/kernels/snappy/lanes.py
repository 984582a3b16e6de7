"""Snappy's inner loop, in which each of a few lanes decodes one element in turn.

    steps = the least, over the lanes, of the strides that fit in the rest of its source and target
    repeat steps times, for each lane:
        if the element is short and does not overlap itself:  move 32 bytes, with no branch on its kind
        elif it is a sound one of at most 64 bytes:            move 64 bytes, and count one more step
        else:                                                  stop, and name the lane

In logs and URLs many copies are longer than 32 bytes, and the first branch would often be guessed wrong. So
while all lanes are busy and one holds such a page, every move is of 64 bytes.

A move writes past its element, but inside the target, where the next elements write again.
The loop is LLVM IR, so that Python can emit a copy of the step for every lane.
"""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

from parquet_vec.kernels.runtime.flow import countdown, increase, leave_if, variable
from parquet_vec.kernels.runtime.jit import primitive
from parquet_vec.kernels.runtime.memory import (
    WORD,
    choose,
    constant_table,
    disguised,
    least,
    load_i64,
    store_i64,
)
from parquet_vec.kernels.runtime.simd import load_bytes, shuffle_bytes, store_register
from parquet_vec.kernels.snappy.tags import (
    STRIDE,
    WIDE_STRIDE,
    literal_flag,
    look_up,
    read,
    short_size,
    trailer,
    wide_tag_table,
)

LANES = 4
"""How many pages are decoded at once. Four lanes fill the registers of x86, and more gain nothing on ARM."""
SOURCE, SOURCE_END, TARGET, TARGET_END, TARGET_START, JOB = range(6)
JOB_BYTES = 32
"""The size of a job, which is the first four of those addresses."""
LANE_BYTES = 48
"""The size of a lane, which is all six addresses.

`SOURCE` and `TARGET` advance, no copy may reach before `TARGET_START`, and `JOB` is the lane's job.
"""

_REGISTER = 16
_LONGEST = 64
_WIDE_RATIO = 5  # a page that has shrunk more than this is mostly long copies
_choose = choose.function
_least = least.function
_load = load_i64.function
_store = store_i64.function
_load_bytes = load_bytes.function
_shuffle = shuffle_bytes.function
_store_bytes = store_register.function


@constant_table
def _repeat_table() -> bytes:
    """Return, for each period below 16, the shuffles that repeat so many bytes over 64 bytes."""
    return bytes(index % max(period, 1) for period in range(_REGISTER) for index in range(_LONGEST))


def _registers_in(size: int) -> list[Any]:
    return [WORD(index) for index in range(size // _REGISTER)]


class _Lane:
    """Emits the code of one lane, whose source and target stay in registers while the loop runs."""

    def __init__(self, builder: Any, record: Any, stride: int, tags: Any, repeats: Any) -> None:
        self.builder = builder
        self.record = record
        self.stride = stride
        self.tags = tags
        self.repeats = repeats
        self.source, self.target = (variable(builder, self._field(name)) for name in (SOURCE, TARGET))
        self.start = self._field(TARGET_START)
        self.stop = builder.append_basic_block()

    def _field(self, name: int) -> Any:
        return _load(self.builder, self.record, WORD(name))

    def save(self) -> None:
        _store(self.builder, self.record, WORD(SOURCE), self.builder.load(self.source))
        _store(self.builder, self.record, WORD(TARGET), self.builder.load(self.target))

    def safe_steps(self) -> Any:
        """Emit how many short elements surely start in the source and have a whole stride of target.

        If there are none, the emitted code stops the loop at this lane.
        """
        b = self.builder
        source_left = b.sub(b.add(self._field(SOURCE_END), WORD(self.stride - 1)), b.load(self.source))
        space = _least(b, source_left, b.sub(self._field(TARGET_END), b.load(self.target)))
        leave_if(b, b.icmp_signed("<", space, WORD(self.stride)), self.stop)
        return b.udiv(space, WORD(self.stride))

    def step(self, steps: Any, waits: bool) -> None:
        """Emit code that decodes one element, or stops the loop at this lane.

        `steps` is the loop's counter. `waits` says that there are too few lanes to hide the wait for a tag.
        """
        b = self.builder
        otherwise = b.append_basic_block()
        done = b.append_basic_block()
        self._short_step(otherwise, waits)
        b.branch(done)
        b.position_at_end(otherwise)
        self._long_step()
        increase(b, steps, WORD(-1))  # it may have used two strides
        b.branch(done)
        b.position_at_end(done)

    def _short_step(self, otherwise: Any, waits: bool) -> None:
        b = self.builder
        source, target = b.load(self.source), b.load(self.target)
        tag = look_up(b, self.tags, source)
        literal = literal_flag(b, source)
        # By the table's masks and offsets, a short literal passes the first test, and no long element does.
        offset = b.add(b.and_(read(b, 16, source, 1), tag.short_mask), tag.offset)
        leave_if(b, b.icmp_signed("<", offset, tag.length), otherwise)
        leave_if(b, b.icmp_signed("<", b.sub(target, offset), self.start), otherwise)

        increase(b, self.source, short_size(b, source) if waits else tag.size)
        increase(b, self.target, tag.length)
        origin = _choose(b, literal, b.add(source, WORD(1)), b.sub(target, offset))
        registers = [_load_bytes(b, origin, index) for index in _registers_in(self.stride)]
        for index, register in zip(_registers_in(self.stride), registers, strict=True):
            _store_bytes(b, target, index, register)

    def _long_step(self) -> None:
        """Emit code that decodes any sound copy, or a literal that has no trailer, and otherwise stops."""
        b = self.builder
        # Looking the tag up anew spares the short step the registers that would keep it.
        source, target = disguised(b, b.load(self.source)), b.load(self.target)
        tag = look_up(b, self.tags, source)
        literal = literal_flag(b, source)
        offset = b.add(tag.offset, trailer(b, tag, source))
        is_stray = b.icmp_unsigned(">=", b.sub(offset, WORD(1)), b.sub(target, self.start))
        is_refused = _choose(b, literal, tag.trailer_bits, b.zext(is_stray, WORD))
        leave_if(b, b.icmp_signed("!=", is_refused, WORD(0)), self.stop)
        leave_if(b, b.icmp_signed(">", b.add(target, WORD(_LONGEST)), self._field(TARGET_END)), self.stop)

        increase(b, self.source, tag.size)
        increase(b, self.target, tag.length)
        origin = _choose(b, literal, b.add(source, WORD(1)), b.sub(target, offset))
        period = _choose(b, literal, WORD(_REGISTER), offset)
        with b.if_else(b.icmp_signed("<", period, WORD(_REGISTER))) as (repeating, in_order):
            with repeating:
                pattern = _load_bytes(b, origin)
                shuffles = b.add(self.repeats, b.mul(period, WORD(_LONGEST)))
                for index in _registers_in(_LONGEST):
                    _store_bytes(b, target, index, _shuffle(b, pattern, _load_bytes(b, shuffles, index)))
            with in_order:
                for index in _registers_in(_LONGEST):
                    _store_bytes(b, target, index, _load_bytes(b, origin, index))


def _emit_loop(builder: Any, lanes: list[_Lane], stopped: Any) -> None:
    again = builder.append_basic_block()
    leave = builder.append_basic_block()
    builder.branch(again)
    builder.position_at_end(again)
    with countdown(builder, reduce(partial(_least, builder), [lane.safe_steps() for lane in lanes])) as steps:
        for lane in lanes:
            lane.step(steps, waits=len(lanes) <= 2)
    builder.branch(again)

    for lane in lanes:
        builder.position_at_end(lane.stop)
        builder.store(lane.record, stopped)
        builder.branch(leave)
    builder.position_at_end(leave)
    for lane in lanes:
        lane.save()


def _has_long_elements(builder: Any, record: Any) -> Any:
    source, source_end, target, target_end = (_load(builder, record, WORD(field)) for field in range(4))
    bound = builder.mul(builder.sub(source_end, source), WORD(_WIDE_RATIO))
    return builder.icmp_signed(">", builder.sub(target_end, target), bound)


@primitive("int")
def run_lanes(builder: Any, first: Any, busy: Any, tags: Any) -> Any:
    """Decode until a lane nears its end, or meets a rare or damaged element. Return that lane's address.

    `first` is the address of `busy` consecutive lanes, and `tags` is the `tag_table`.
    """
    records = [builder.add(first, WORD(index * LANE_BYTES)) for index in range(LANES)]
    stopped = variable(builder, first)
    repeats = _repeat_table.function(builder)

    def loop(count: int, stride: int, tags: Any) -> None:
        lanes = [_Lane(builder, record, stride, tags, repeats) for record in records[:count]]
        _emit_loop(builder, lanes, stopped)

    for count in range(1, LANES):
        with builder.if_then(builder.icmp_signed("==", busy, WORD(count))):
            loop(count, STRIDE, tags)
    with builder.if_then(builder.icmp_signed("==", busy, WORD(LANES))):
        is_wide = reduce(builder.or_, [_has_long_elements(builder, record) for record in records])
        with builder.if_else(is_wide) as (wide, narrow):
            with wide:
                loop(LANES, WIDE_STRIDE, wide_tag_table.function(builder))
            with narrow:
                loop(LANES, STRIDE, tags)
    return builder.load(stopped)
