"""Keeps schedules between builds, as finding one takes seconds. They depend only on their key."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from body import Body, Value

GENERATOR = ["anneal.c", "body.py", "generate.py", "packets.py", "schedule.py"]


def key_of(body: Body) -> str:
    numbers: dict[Value, int] = {}

    def describe(v: Value) -> tuple[object, ...]:
        return numbers.setdefault(v.root, len(numbers)), v.bank, v.width, v.half, v.name

    steps = [
        [(i.unit, i.text, [*map(describe, i.writes)], [*map(describe, i.reads)]) for i in step]
        for step in body.steps
    ]
    strides = [*map(describe, body.strides)]
    sources = [Path(__file__).with_name(name).read_text() for name in GENERATOR]
    whole = (body.name, body.parameters, [*body.variables.values()], [*body.constants], strides)
    return hashlib.sha256(repr((whole, body.effort, steps, sources)).encode()).hexdigest()


def cached(folder: Path, body: Body, make: Callable[[Body], str]) -> str:
    """A folder that cannot be written only costs time."""
    path = folder / key_of(body)
    with suppress(OSError):
        return path.read_text()
    text = make(body)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(text)
        partial.replace(path)
    return text
