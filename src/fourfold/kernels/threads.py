"""Runs numbered tasks on threads that live for one call, so that fork and concurrent callers are safe."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from fourfold.arrays import Array
from fourfold.control_groups import cpu_quota
from fourfold.errors import InputError

T = TypeVar("T")
Item = TypeVar("Item")

# The work is cut by size alone, never by thread count, so sums round the same way on any machine.
CHUNK_ROWS = 1 << 17

_inside = threading.local()


def thread_count() -> int:
    """FOURFOLD_THREADS if it is set, and otherwise the CPUs that this process may run on, within its quota."""
    setting = os.environ.get("FOURFOLD_THREADS", "").strip()
    if not setting:
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cpus, cpu_quota() or cpus)
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"FOURFOLD_THREADS is {setting!r}. Set it to a whole number from 1 up, or unset it.")
    return int(setting)


def run(task: Callable[[int], T], count: int) -> list[T]:
    """`[task(0), ..., task(count - 1)]`. A task that calls this again stays on its own thread."""
    if count == 1:
        return [task(0)]
    if getattr(_inside, "task", False):
        return [task(number) for number in range(count)]
    waiting = iter(range(count))
    results: dict[int, T] = {}
    failures: list[BaseException] = []

    def work() -> None:
        _inside.task = True
        try:
            for number in waiting:
                if failures:
                    break
                results[number] = task(number)
        except BaseException as failure:
            failures.append(failure)
        finally:
            _inside.task = False

    helpers = []
    with suppress(RuntimeError):  # the system allows no more threads
        for _ in range(min(thread_count(), count) - 1):
            (helper := threading.Thread(target=work)).start()
            helpers.append(helper)
    work()
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
    return [results[number] for number in range(count)]


def run_in_order(prepare: Callable[[int], Callable[[], object]], count: int) -> None:
    """Each task gives a last step. Those steps run one at a time and in order, so that they may add to one sum."""
    done = [threading.Event() for _ in range(count)]

    def task(number: int) -> None:
        try:
            finish = prepare(number)
            if number:
                done[number - 1].wait()
            finish()
        finally:
            done[number].set()

    run(task, count)


def run_chunks(task: Callable[[slice], T], rows: int, size: int = CHUNK_ROWS) -> list[T]:
    """`task` on each run of `size` rows."""
    if rows <= size:
        return [task(slice(0, size))]
    return run(lambda number: task(slice(number * size, (number + 1) * size)), -(-rows // size))


def run_each(task: Callable[[Item], T], items: Sequence[Item], rows: int) -> list[T]:
    """`task` on each item, for which it reads so many rows. Threads pay only where those are many."""
    parts = run_chunks(lambda some: [*map(task, items[some])], len(items), 1 + 4 * CHUNK_ROWS // (rows + 1))
    return [result for part in parts for result in part]


def copied(array: Array) -> Array:
    """Most of the time of a large copy goes to clearing new pages, which threads can share."""
    copy, step = np.empty(array.shape, array.dtype), 1 + 8 * CHUNK_ROWS * len(array) // max(array.size, 1)
    run_chunks(lambda part: np.copyto(copy[part], array[part]), len(array), step)
    return copy
