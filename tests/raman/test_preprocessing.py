import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pybaselines import Baseline
from scipy.signal import savgol_filter

import unstained
from unstained.raman import despike, phantom, preprocess
from unstained.raman.axis import common_axis, regular_axis, resampler, shortfall
from unstained.raman.baseline import fit_baseline
from unstained.raman.preprocessing import smooth
from unstained.raman.recipes import PaperRecipe

AXIS = phantom.SHIFT_CM1
CLEAN = 2000 * phantom.pure_spectra(AXIS)[:3].sum(axis=0) + 8000 * np.exp(-(((AXIS - 1500) / 1400) ** 2))


def noisy(seed, count=1):
    return np.random.default_rng(seed).poisson(CLEAN, (count, len(AXIS))).astype(float)


def converged_baseline(axis, values):
    threshold = 0.001 * np.ptp(values) / 2
    return Baseline(axis).penalized_poly(
        values,
        poly_order=12,
        cost_function="asymmetric_huber",
        threshold=threshold,
        tol=1e-15,
        max_iter=100_000,
    )[0]


def test_the_baseline_converges_to_pybaselines():
    values = noisy(0)[0]
    ours = fit_baseline(AXIS, values[None], order=12, threshold=0.001, iterations=10_000)[0]
    assert np.abs(ours - converged_baseline(AXIS, values)).max() < 1e-6


def test_the_baseline_converges_to_pybaselines_on_real_fluorescence(data):
    spectra = unstained.read(data / "raman/saliva/spectra/S01.txt")
    ours = fit_baseline(
        spectra.shift_cm1, spectra.intensities[:2], order=12, threshold=0.001, iterations=20_000
    )
    expected = [converged_baseline(spectra.shift_cm1, values) for values in spectra.intensities[:2]]
    assert np.abs(ours - expected).max() < 1e-6


@given(st.integers(0, 99), st.floats(-1e7, 1e7), st.sampled_from([2.0**-30, 1, 1024]))
def test_neither_an_offset_nor_a_gain_changes_the_result(seed, offset, gain):
    raw = noisy(seed)
    plain, moved = (
        preprocess(unstained.Spectra(AXIS, rows)).intensities for rows in (raw, (raw + offset) * gain)
    )
    np.testing.assert_allclose(moved, plain, atol=1e-6)
    assert np.linalg.norm(plain) == pytest.approx(1)


def test_a_spectrums_result_does_not_depend_on_its_neighbours():
    raw = noisy(0, 150)
    together, alone = (preprocess(unstained.Spectra(AXIS, rows)).intensities[-1] for rows in (raw, raw[-1]))
    np.testing.assert_allclose(together, alone, atol=1e-5)


@pytest.mark.parametrize("points", [5, 9, 21])
def test_smoothing_is_savitzky_golays(points):
    rows = noisy(0, 3)
    np.testing.assert_allclose(smooth(rows, points), savgol_filter(rows, points, 3), rtol=1e-9)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("range_cm1", (600, 1e12)),
        ("step_cm1", np.inf),
        ("smoothing_points", 10**6),
        ("baseline_threshold", np.inf),
        ("svm_cost", np.inf),
    ],
)
def test_a_setting_far_out_of_range_is_refused_by_name(setting, value):
    with pytest.raises(unstained.InputError, match=setting):
        PaperRecipe(**{setting: value})


def test_missing_values_are_refused_by_row():
    rows = noisy(0, 3)
    rows[2, 5] = np.nan
    with pytest.raises(unstained.InputError, match="Spectrum 2"):
        preprocess(unstained.Spectra(AXIS, rows))


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_spikes_are_removed_anywhere_including_the_ends(width):
    rng = np.random.default_rng(width)
    starts = np.r_[0, 1, len(AXIS) - width - 1, len(AXIS) - width, rng.integers(0, len(AXIS) - width, 100)]
    raw = noisy(width, len(starts))
    spiked = raw.copy()
    for row, start in enumerate(starts):
        spiked[row, start : start + width] += 20_000 * rng.uniform(0.5, 1, width)
    cleaned = despike(unstained.Spectra(AXIS, spiked)).intensities
    assert np.abs(cleaned - raw).max() < 1000
    assert (cleaned != spiked).sum(axis=1).max() <= 7


def test_spectra_without_spikes_are_left_alone():
    raw = noisy(0, 200)
    assert (despike(unstained.Spectra(AXIS, raw)).intensities != raw).mean() < 1e-4


@pytest.mark.parametrize("pattern", ["horiba/PST10*.txt", "witec/PST_*.txt"])
def test_despiking_keeps_polystyrenes_sharp_band_and_still_removes_spikes(data, pattern):
    (path,) = (data / "raman/instrument-files").glob(pattern)
    spectra = unstained.read(path)
    band, raw = np.abs(spectra.shift_cm1 - 1001) < 20, spectra.intensities[0]
    height = np.ptp(raw[band])
    spiked = raw.copy()
    for width, start in enumerate((500, 540, 580, 620), 1):
        spiked[start : start + width] += height
    cleaned = despike(spectra.with_intensities(spiked)).intensities[0]
    np.testing.assert_array_equal(cleaned[band], raw[band])
    assert np.abs(cleaned - raw)[490:630].max() < 0.02 * height


@given(st.floats(0.3, 4), st.floats(0, 3))
def test_resampling_keeps_a_straight_line(step, start):
    axis, target = np.arange(390 + start, 1810, step), regular_axis((400, 1800), 2.0)
    np.testing.assert_allclose(resampler(axis, target)(axis[None].astype("f4"))[0], target, atol=1e-3)


def test_nothing_is_extrapolated_or_bridged():
    target = regular_axis((400, 1800), 2.0)
    assert shortfall(np.arange(400.0, 1801), target) == ""
    assert "covers 401 to 1800" in shortfall(np.arange(401.0, 1801), target)
    assert "gap of 301" in shortfall(np.r_[400:900.0, 1200:1801], target)


def test_one_short_file_does_not_narrow_the_cohorts_axis():
    axes = [np.arange(400.0 + drift, 1800) for drift in range(4)] + [np.arange(900.0, 1100)]
    assert common_axis(axes, None, None) == ((407, 1795), 1)
