"""Shares one image's fields among the cores, so that a single specimen does not wait on one of them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 4
"""Much of a field's work holds the interpreter's lock, so more would only queue for it."""
_most_threads = ContextVar("most_threads", default=MOST_THREADS)


def keep_to_one_core() -> None:
    """For a background thread, which must leave the other cores to a diagnosis."""
    _most_threads.set(1)


def in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, on as many threads as OpenCV is allowed. Only a few items are ever taken ahead."""
    threads, rest = min(cv2.getNumThreads(), _most_threads.get()), iter(items)
    first = deque(islice(rest, 2))
    # Popping lets go of the first items, which can hold a whole band of the image.
    items = chain((first.popleft() for _ in range(len(first))), rest)
    if min(threads, len(first)) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as executor:
        ahead: deque[Future[Result]] = deque()
        for item in items:
            ahead.append(executor.submit(function, item))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
