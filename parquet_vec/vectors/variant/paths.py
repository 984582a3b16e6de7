"""Paths into a VARIANT, such as `user.tags[0]` and `["a.b"][-1]`."""

from __future__ import annotations

import re

Step = str | int
_KEY = r"\.(?P<key>[^.\[\]]+)"
_INDEX = r"\[(?P<index>-?[0-9]{1,18})\]"
_QUOTED_KEY = r"""\[(?P<quote>["'])(?P<quoted>(?:\\.|(?!(?P=quote))[^\\])*)(?P=quote)\]"""
_STEP = re.compile(f"{_KEY}|{_INDEX}|{_QUOTED_KEY}")
_ROOT = re.compile(r"\$(?=[.\[]|$)")


def parse_path(path: str) -> list[Step]:
    """Return the keys and indexes of a path.

    A path may start with `$`, which stands for the whole value. `$` alone and the empty path have no steps.
    """
    if not isinstance(path, str):
        raise TypeError(f'a path is text, such as "user.tags[0]", not {path!r}')
    if _ROOT.match(path):
        text = path[1:]
    elif not path or path.startswith("["):
        text = path
    else:
        text = f".{path}"
    steps: list[Step] = []
    position = 0
    while position < len(text):
        if not (step := _STEP.match(text, position)):
            raise ValueError(f"""{path!r} is not a path such as 'user.tags[0]' or 'headers["a.b"]'""")
        name = step["key"] or re.sub(r"\\(.)", r"\1", step["quoted"] or "")
        steps.append(int(step["index"]) if step["index"] else name)
        position = step.end()
    return steps
