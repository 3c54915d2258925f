"""Where work runs: in this process, on this machine's cores, or on a Dask cluster."""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from unstained.errors import InputError
from unstained.version import __version__

Item = TypeVar("Item")
Result = TypeVar("Result")
Job = tuple[Any, Future[Any]]

GRACE_S = 1.0
"""Starting a process takes about this long, so work that ends sooner never starts one."""
HANDFUL_S = 0.2
"""Quick items go to another process in handfuls that last this long, or it would mostly wait for them."""
IDLE_S = 60
CONNECT_S = 15
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workers:
    """`jobs` local cores (by default, all), unless `cluster` is the address of a Dask scheduler."""

    jobs: int | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError("--jobs must be at least 1.")

    @property
    def cores(self) -> int:
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.jobs or allowed or 1

    def threads_each(self, tasks: int) -> int:
        """How many threads each of so many tasks may use without crowding the others."""
        return 1 if self.cluster else max(1, self.cores // max(tasks, 1))

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        here: Callable[[Item], Result] | None = None,
    ) -> Iterator[Result]:
        """The results in order, each as soon as it is known.

        `here` stands in for `function` on the items that this process takes itself, where it can show
        progress or use what is already loaded.
        """
        if self.cluster:
            with _cluster(self.cluster) as executor:
                yield from executor.map(partial(_on_worker, __version__, function), items)
        else:
            yield from self._share(function, items, here or function)

    def _share(
        self, function: Callable[[Item], Result], items: Sequence[Item], here: Callable[[Item], Result]
    ) -> Iterator[Result]:
        """This process works through the items, and other processes join in if that takes a while."""
        queue: deque[Job] = deque((item, Future()) for item in items)
        results = deque(result for _, result in queue)
        threads = self.threads_each(len(items))
        with held_to(threads), _helpers(min(self.cores, len(items)) - 1, threads, function, queue):
            while results:
                if results[0].done() or not _take(queue, partial(_each, here)):
                    yield results.popleft().result()


@contextmanager
def held_to(threads: int) -> Iterator[None]:
    """Hold the numerical libraries to so many threads. Spectra never load OpenCV, which has its own."""
    with ExitStack() as stack:
        if opencv := sys.modules.get("cv2"):
            stack.callback(opencv.setNumThreads, opencv.getNumThreads())
            opencv.setNumThreads(threads)
        stack.enter_context(threadpool_limits(threads))
        yield


def _each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


def _take(queue: deque[Job], run: Callable[[list[Any]], list[Any]], most: int = 1) -> int:
    """Do the next few jobs, and say how many there were. A failure is raised in the turn of the first."""
    jobs: list[Job] = []
    with suppress(IndexError):
        while len(jobs) < most:
            jobs.append(queue.popleft())
    try:
        for (_, future), result in zip(jobs, run([item for item, _ in jobs]) if jobs else [], strict=True):
            future.set_result(result)
    except Exception as error:  # noqa: BLE001
        queue.clear()
        jobs[0][1].set_exception(error)
    return len(jobs)


@contextmanager
def _helpers(count: int, threads: int, function: Callable[[Any], Any], queue: deque[Job]) -> Iterator[None]:
    executors, finished = [], threading.Event()
    nearly_all = 0.95 * len(queue)

    def help_out() -> None:
        # If nearly all is still to do after a tenth of the grace, the rest will outlast it.
        finished.wait(GRACE_S / 10)
        if finished.wait(0 if len(queue) > nearly_all else GRACE_S * 0.9) or not queue:
            return
        from loky import get_reusable_executor

        # Loky would take the loading of PyTorch for a leak, and restart the worker.
        settings = dict.fromkeys(_THREAD_LIMITS, str(threads)) | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e11"}
        executor = get_reusable_executor(count, timeout=IDLE_S, env=settings)
        executors.append(executor)
        # Nothing is handed over until the process is up, lest this one finish all the rest and wait for it.
        with suppress(RuntimeError):  # The work failed, and the executor is gone.
            executor.submit(_load, function).exception()
        handful, start = 1, time.monotonic()
        while done := _take(queue, lambda items: executor.submit(_each, function, items).result(), handful):
            took_s, start = time.monotonic() - start, time.monotonic()
            handful = max(1, min(int(done * HANDFUL_S / (took_s + 1e-3)), len(queue) // (count + 2)))

    for _ in range(count):
        threading.Thread(target=help_out, daemon=True).start()
    try:
        yield
    except BaseException:
        queue.clear()
        for executor in executors[:1]:
            executor.shutdown(wait=False, kill_workers=True)
        raise
    finally:
        finished.set()


def _load(function: Callable[[Any], Any]) -> None:
    """Unpickling the function has imported its modules."""


def _on_worker(version: str, function: Callable[[Item], Result], item: Item) -> Result:
    if version != __version__:
        raise InputError(f"A worker has Unstained {__version__}, but this is {version}. Install the same.")
    with held_to(1):
        return function(item)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    if find_spec("distributed") is None:
        raise InputError("--cluster needs Dask. Install it with: pip install 'unstained[cluster]'")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        if not client.nthreads():
            _log.warning("Waiting for a worker to join the cluster at %s.", address)
        yield client.get_executor(pure=False)
