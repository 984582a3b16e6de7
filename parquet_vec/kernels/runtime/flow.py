"""Variables, branches and loops for primitives that emit a whole loop as LLVM IR, and space on the stack."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from parquet_vec.kernels.runtime.jit import primitive
from parquet_vec.kernels.runtime.memory import BYTE, WORD, disguised, pointer


def variable(builder: Any, value: Any) -> Any:
    """Emit a variable that starts as `value`, and return its cell. LLVM keeps the word in a register."""
    with builder.goto_entry_block():
        cell = builder.alloca(WORD)
    builder.store(value, cell)
    return cell


def increase(builder: Any, cell: Any, amount: Any) -> None:
    """Emit the addition of `amount` to a variable."""
    builder.store(builder.add(builder.load(cell), amount), cell)


def leave_if(builder: Any, condition: Any, elsewhere: Any) -> None:
    """Emit a branch to the block `elsewhere`, which is taken if a rare `condition` holds."""
    onward = builder.append_basic_block()
    builder.cbranch(condition, elsewhere, onward).set_weights([1, 2000])
    builder.position_at_end(onward)
    # LLVM would otherwise merge this test with the next one, which takes more instructions than two branches.
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


@contextmanager
def countdown(builder: Any, turns: Any) -> Iterator[Any]:
    """Emit a loop that runs the body of the `with` statement `turns` times, and at least once.

    Yield the variable that holds the number of turns left.
    """
    left = variable(builder, turns)
    turn = builder.append_basic_block()
    done = builder.append_basic_block()
    builder.branch(turn)
    builder.position_at_end(turn)
    yield left
    increase(builder, left, WORD(-1))
    builder.cbranch(builder.icmp_signed(">", builder.load(left), WORD(0)), turn, done).set_weights([100, 1])
    builder.position_at_end(done)


@primitive("None")
def copy_in_order(builder: Any, target: Any, source: Any, size: Any) -> None:
    """Copy `size` bytes one by one, so that a source just before the target repeats. `size` is at least 1."""
    with countdown(builder, size) as left:
        done = disguised(builder, builder.sub(size, builder.load(left)))  # or LLVM makes a large vector loop
        builder.store(
            builder.load(pointer(builder, BYTE, source, done)), pointer(builder, BYTE, target, done)
        )


def stack_space(size: int) -> Any:
    """Make an operation that gives the address of `size` unset bytes, which last until its caller returns."""

    def address(builder: Any) -> Any:
        with builder.goto_entry_block():
            space = builder.alloca(ir.ArrayType(WORD, -(-size // 8)))
        return builder.ptrtoint(space, WORD)

    return primitive("int")(address)
