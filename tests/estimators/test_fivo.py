import numpy as np
import pytest
from scipy import stats

from objectwise import estimators


def test_fivo_is_unbiased_for_a_linear_gaussian_chain():
    rng, seen, (count, runs) = np.random.default_rng(0), [1.5, -1.0, 2.0], (6, 20_000)
    state, log_shares, bound = np.zeros((count, runs)), np.full((count, runs), -np.log(count)), 0
    for value in seen:
        state += rng.normal(size=state.shape)
        more, log_shares, ancestors = estimators.fivo_step(
            log_shares, stats.norm.logpdf(value, state), rng.random(runs)
        )
        state, bound = np.take_along_axis(state, ancestors.numpy(), 0), bound + more.numpy()
    assert (ancestors.numpy() != np.arange(count)[:, None]).any()
    ratios = np.exp(bound) / stats.multivariate_normal.pdf(seen, cov=np.minimum.outer([1, 2, 3], [1, 2, 3]) + np.eye(3))
    assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std() / np.sqrt(runs))
