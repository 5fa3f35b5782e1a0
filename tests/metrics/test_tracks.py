"""MOTA, IDF1 and HOTA, against counts by hand and against TrackEval."""

import numpy as np
import pytest

from objectwise.metrics.boxes import pairwise_iou
from objectwise.metrics.tracks import TrackFrame, track_scores


def jostling(seed):
    """Six objects that overlap, and a tracker that misses, swaps and invents some. A few frames are empty."""
    rng, names = np.random.RandomState(seed), np.arange(8)
    for frame in range(60):
        boxes = np.column_stack(
            [6.0 * np.arange(8) + 4 * np.sin(frame / 7 + np.arange(8)), np.tile([0, 20, 30], (8, 1))]
        )
        if rng.rand() < 0.15:
            pair = rng.choice(8, 2, replace=False)
            names[pair] = names[pair[::-1]]
        true = np.flatnonzero((rng.rand(8) < 0.9) & (np.arange(8) < 6) & (frame % 17 > 0))
        found = np.flatnonzero((rng.rand(8) < 0.8) & (frame % 13 > 0))
        seen = boxes[found] + rng.randn(len(found), 4) * 2
        yield TrackFrame(true.tolist(), names[found].tolist(), pairwise_iou(boxes[true], seen).astype(float))


def test_scores_equal_those_that_trackeval_gave():
    """TrackEval 1.3.0 scored these two videos and combined them."""
    expected = {"mota": 0.1573604, "idf1": 0.375491, "hota": 0.2484012, "identity_switches": 91}
    assert track_scores(list(jostling(seed)) for seed in (0, 1)) == pytest.approx(expected, abs=1e-6)


def test_a_video_with_nothing_found_scores_0():
    assert set(track_scores([[TrackFrame([1, 2], [], np.zeros((2, 0)))]]).values()) == {0}
