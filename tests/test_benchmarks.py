import importlib
from pathlib import Path

import benchmarks
from benchmarks.__main__ import RUNS


def test_the_one_command_lists_every_benchmark_and_each_still_imports():
    sources = Path(benchmarks.__file__).parent.glob("[a-z]*.py")
    runnable = {path.stem for path in sources if '__name__ == "__main__"' in path.read_text()}
    assert {name.split(":")[0] for name in RUNS} == runnable
    for name in runnable:
        importlib.import_module(f"benchmarks.{name}")
