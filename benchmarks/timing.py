"""What the benchmarks share: where the public data is, and how time is taken and reported."""

import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

DATA = Path(os.environ.get("UNSTAINED_DATA", Path(__file__).parents[2] / "shared" / "data"))


def seconds(
    work: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> float:
    """The median time of `work`, after one call to warm it. The default clock counts CPU time."""
    work()
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)


def report(task: str, ours_s: float, peer: str, peer_s: float) -> None:
    print(f"{task}: {ours_s * 1e3:.1f} ms; {peer}: {peer_s * 1e3:.1f} ms; {peer_s / ours_s:.1f}x", flush=True)


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_gb: float
    """The sum of each process's own peak, so no less than they ever held together."""

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s, {self.cpu_s:.2f} CPU-s, {self.peak_gb:.2f} GB"


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(*arguments: object) -> Cost:
    """Of one whole `unstained` command and its workers. It reads `/proc`, so it needs Linux."""
    line, peaks_kb = [sys.executable, "-m", "unstained", *map(str, arguments)], {}
    start_s, before_s = time.perf_counter(), children_cpu_s()
    with tempfile.TemporaryFile("w+") as log, psutil.Popen(line, stdout=log, stderr=log) as process:
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for one in (process, *process.children(recursive=True)):
                    status = Path(f"/proc/{one.pid}/status").read_text()
                    peaks_kb[one.pid] = int(status.split("VmHWM:")[1].split()[0])
            time.sleep(min(0.25, 0.01 + (time.perf_counter() - start_s) / 100))
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{line} failed:\n{log.read()}")
    return Cost(time.perf_counter() - start_s, children_cpu_s() - before_s, sum(peaks_kb.values()) / 1e6)
