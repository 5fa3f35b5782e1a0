import itertools

import numpy as np
import pytest

from objectwise.metrics.latents import disentanglement, linear_probe


def test_the_metric_tells_separate_factors_from_mixed_ones():
    rng = np.random.default_rng(0)
    factors = rng.permutation(np.array(list(itertools.product(range(5), repeat=4)) * 8, float))
    mixed = factors @ [[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]  # Each latent has all alike.
    assert disentanglement(factors[:, ::-1] * [1, -2, 3, 4], factors, votes=400) == 1
    for latents in (mixed, rng.normal(size=factors.shape)):
        assert disentanglement(latents, factors, votes=400) == pytest.approx(0.25, abs=0.12)
    with pytest.raises(ValueError, match="share a value"):
        disentanglement(factors, rng.normal(size=factors.shape))


def test_a_probe_is_linear_and_scored_on_held_out_latents():
    rng = np.random.default_rng(0)
    latents = rng.normal(size=(400, 150))
    assert linear_probe(latents[:, :3], (latents[:, 0] > 0).astype(int)) > 0.97
    assert linear_probe(latents[:, :3], latents[:, 0] ** 2) < 0.1
    assert linear_probe(latents, rng.integers(2, size=400)) < 0.6  # It could learn the first half by heart.
