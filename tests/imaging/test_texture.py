import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from unstained.imaging.texture import SHAPES, pattern_shares
from unstained.imaging.traits import image_traits
from unstained.specimen import Image

ALL = np.ones((5, 5), dtype=bool)
RING = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]


def blobs(seed, side=40):
    return gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 1).astype(np.float32)


@pytest.mark.parametrize(
    ("within", "staggered"), [(range(8), True), ([0, 2, 5, 7], True), ([0, 2, 4, 6], False), ([0, 4], False)]
)
def test_binary_patterns_match_a_count_pixel_by_pixel(within, staggered):
    samples, chosen = len(within), np.add.outer([8, 16, 24], within).ravel()
    pixels, expected = blobs(0), np.zeros((3, 3, SHAPES))
    for row in chosen:
        for column in chosen:
            bits = [pixels[row + down, column + across] > pixels[row, column] for down, across in RING]
            changes = sum(bits[place] != bits[place - 1] for place in range(8))
            expected[row // 8 - 1, column // 8 - 1, sum(bits) if changes <= 2 else 9] += 1
    shares = pattern_shares(pixels, ALL, samples, staggered=staggered)
    assert shares[..., 2 * SHAPES :] == pytest.approx(expected / samples**2)


def test_a_shift_by_one_pixel_does_not_change_the_patterns_of_an_interlaced_scan():
    pixels = blobs(0, 161) + np.float32(0.3) * (np.arange(161, dtype=np.float32) % 2)
    even, odd = (pattern_shares(pixels[:160, at:][:, :160], ALL, 16).mean(axis=(0, 1)) for at in (0, 1))
    assert even == pytest.approx(odd, abs=0.03)


def test_a_dark_spot_has_eight_clearly_brighter_neighbours():
    pixels = np.ones((24, 24), dtype=np.float32)
    pixels[12, 12] = 0
    brighter, darker, _ = 64 * pattern_shares(pixels, ALL[:3, :3], 8).reshape(3, SHAPES)
    assert (brighter[8], brighter[0], darker[1], darker[0]) == (1, 63, 8, 56)


@given(st.integers(0, 99), st.floats(0.01, 1000), st.floats(-5, 5), st.integers(0, 3))
def test_patterns_ignore_gain_offset_and_quarter_turns(seed, gain, offset, turns):
    changed = np.ascontiguousarray(np.rot90(gain * (blobs(seed) + offset), turns))
    assert pattern_shares(changed, ALL, 8) == pytest.approx(
        np.rot90(pattern_shares(blobs(seed), ALL, 8), turns), abs=1.1 / 64
    )


def test_traits_tell_a_resampled_image_from_an_untouched_one_as_bright():
    pixels = 100 + 20 * blobs(1, 200) + np.random.default_rng(2).normal(size=(200, 200))
    plain, smoothed = (
        image_traits([(Image(one, 0.5), [0])]) for one in (pixels, gaussian_filter(pixels, 0.6))
    )
    assert plain["brightness"] == pytest.approx(smoothed["brightness"], rel=1e-3)
    assert plain["acquisition"] == smoothed["acquisition"] == [200, 200, 1, 0.5]
    assert smoothed["pixel noise"][0] < 0.9 * plain["pixel noise"][0]
