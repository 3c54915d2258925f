"""Raman speed against its peers, on one thread: `python -m benchmarks.raman_speed PYTHON_WITH_RAMANSPY`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import unstained
from benchmarks.timing import children_cpu_s, report, seconds
from unstained.formats.text_spectra import write_spectra
from unstained.model.simulation import simulate
from unstained.raman import phantom, preprocess
from unstained.raman.protocols import leave_one_out

RAMANSPY = """
import sys, time, numpy as np, ramanspy, threadpoolctl
from ramanspy import preprocessing as steps
threadpoolctl.threadpool_limits(1)
axis, rows = np.load(sys.argv[1]).values()
threshold = 0.001 * np.median(np.ptp(rows, axis=1)) / 2
pipeline = steps.Pipeline([
    steps.despike.WhitakerHayes(),
    steps.denoise.SavGol(window_length=9, polyorder=3),
    steps.baseline.PenalisedPoly(poly_order=12, cost_function="asymmetric_huber", threshold=threshold),
    steps.normalise.Vector(),
])
times = []
for _ in range(3):
    start = time.process_time()
    pipeline.apply(ramanspy.SpectralContainer(rows, axis))
    times.append(time.process_time() - start)
print(np.median(times))
"""


def phantom_spectra(count):
    rng = np.random.default_rng(0)
    rows = [
        phantom.simulate([phantom.CLASSES[patient % 3]] * 5, rng).intensities
        for patient in range(count // 5 + 1)
    ]
    return unstained.Spectra(phantom.SHIFT_CM1, np.vstack(rows)[:count])


def preprocessing(count, peer_python, folder):
    spectra = phantom_spectra(count)
    np.savez(folder / "spectra.npz", spectra.shift_cm1, spectra.intensities)
    peer_s = json.loads(subprocess.check_output([peer_python, "-c", RAMANSPY, folder / "spectra.npz"]))
    report(f"Preprocess {count:,} spectra", seconds(lambda: preprocess(spectra)), "RamanSPy", peer_s)


def leaving_one_out():
    rows = preprocess(phantom_spectra(241)).intensities.astype(float)
    labels, subset = (np.arange(241) // 5 % 3 > 0).astype(int), (0, 1, 5)

    def refitting():
        for left_out in range(len(rows)):
            others = np.arange(len(rows)) != left_out
            scores = PCA(6, whiten=True, svd_solver="full").fit(rows[others]).transform(rows)[:, subset]
            SVC(kernel="linear", C=10).fit(scores[others], labels[others]).decision_function(
                scores[[left_out]]
            )

    ours_s = seconds(lambda: leave_one_out(rows, labels, [subset], 10.0))
    report("Leave one of 241 spectra out", ours_s, "scikit-learn", seconds(refitting, repeats=1))


def cold_start(peer_python, folder):
    model = unstained.train(simulate("raman", folder), modality="raman")
    model.save(folder / "model.unstained")
    write_spectra(folder / "one.txt", spectrum := phantom_spectra(1))
    diagnose = [
        sys.executable,
        "-m",
        "unstained",
        "diagnose",
        folder / "model.unstained",
        folder / "one.txt",
        "--json",
    ]
    ours_s, peer_s = (
        seconds(
            lambda command=command: subprocess.run(command, check=True, capture_output=True),
            clock=children_cpu_s,
        )
        for command in (diagnose, [peer_python, "-c", "import ramanspy"])
    )
    report("Cold `diagnose --json`", ours_s, "`import ramanspy`", peer_s)
    print(
        f"Warm `Model.diagnose` of one spectrum: {seconds(lambda: model.diagnose(spectrum), 21) * 1e3:.1f} ms"
    )


def main(peer_python):
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        for count in (510, 10_000):
            preprocessing(count, peer_python, Path(name))
        leaving_one_out()
        cold_start(peer_python, Path(name))


if __name__ == "__main__":
    main(sys.argv[1])
