"""Runs the benchmarks, each in a process of its own: `python -m benchmarks --help`."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import DATA

RUNS = {
    "raman_accuracy": "",
    "raman_speed": "{ramanspy}",
    "raman_trust": "",
    "raman_bench": "{ramanspy}",
    "interval_coverage": "",
    "quality_gate": "",
    "thg_accuracy": "",
    "thg_accuracy:paper": "4",
    "thg_weak_labels": "200",
    "thg_speed": "{thg}",
    "thg_mosaic": "{thg}",
    "thg_maps": "{thg}",
    "thg_trust": "",
    "thg_colon_trust": "",
    "srh_nuclei": "",
    "srh_speed": "{srh} {cellprofiler}",
    "srh_trust": "",
    "stitching": "{m2stitch}",
    "console": "",
    "console_kills": "",
    "study_statistics": "",
    "scale": "",
    "commands": "",
}
"""Each one's arguments. A name in braces is a peer or, if it is a modality, a phantom model."""
PEERS = {
    "ramanspy": "a Python that has RamanSPy",
    "m2stitch": "a Python that has m2stitch 0.7.2 and tifffile",
    "cellprofiler": "a command, as `srh_speed` describes it",
}


def phantom_model(modality: str, folder: Path) -> str:
    import unstained
    from benchmarks.thg_trust import CAPPED
    from unstained.model.simulation import simulate

    if not (path := folder / f"{modality}.unstained").exists():
        settings = CAPPED if modality == "thg" else {}
        unstained.train(simulate(modality, folder / modality), modality, settings=settings).save(path)
    return shlex.quote(str(path))


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description="All of them take several hours.")
    parser.add_argument("names", nargs="*", default=list(RUNS), help=f"only these of: {', '.join(RUNS)}")
    for peer, meaning in PEERS.items():
        parser.add_argument(f"--{peer}", help=meaning)
    given, outcomes = vars(parser.parse_args()), {}
    if unknown := set(given["names"]) - set(RUNS):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    if not DATA.is_dir():
        print(f"There is no public data at {DATA}, so those that read it will fail. Set UNSTAINED_DATA.")
    with tempfile.TemporaryDirectory() as scratch:
        for name in given["names"]:
            template = RUNS[name]
            if absent := [peer for peer in PEERS if f"{{{peer}}}" in template and not given[peer]]:
                outcomes[name] = f"skipped, as it needs --{absent[0]}"
                continue
            print(f"\n== {name} ==", flush=True)
            models = {one: phantom_model(one, Path(scratch)) for one in ("thg", "srh") if one in template}
            module, arguments = f"benchmarks.{name.split(':')[0]}", template.format(**given, **models)
            status = subprocess.run([sys.executable, "-m", module, *shlex.split(arguments)]).returncode
            outcomes[name] = "FAILED" if status else "done"
    print("", *(f"{name}: {outcome}" for name, outcome in outcomes.items()), sep="\n")
    return int("FAILED" in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
