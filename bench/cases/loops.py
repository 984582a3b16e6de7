"""Users' own compiled loops over vectors."""

from bench.cases.case import Case
from bench.cases.files import MILLION
from bench.contenders import own_loops
from bench.contenders.visitors import moves_between_sections
from bench.data.clicks import Clicks

_CLICKS = Clicks(2 * MILLION)

CASES = [
    Case("visitors/moves-between-sections", [_CLICKS], moves_between_sections),
    Case("loops/numbers", [_CLICKS], own_loops.numbers),
    *[Case(f"loops/text-{name}", [_CLICKS], own_loops.text, {"name": name}) for name in own_loops.TEXT_LOOPS],
    Case("loop-calls/1000-batches-of-3-columns", [_CLICKS], own_loops.calls),
]
