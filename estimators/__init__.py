"""Variational bounds and gradient estimators, as functions of log-weights.

A log-weight is log p(x, z) - log q(z | x) for one particle z. Particles are on the first axis, [K, ...], as TFP's
`sample(K)` puts them. Every bound and estimator returns one number for each example, to be **maximised**: its value
is the bound, and its gradient is the estimate. `docs/estimators.md` says which to use.

`log_joint` is log p(x, z) and `log_q` is log q(z | x), both [K, ...]. For `reinforce`, `nvil` and `vimco`, `log_q` is
of the discrete latents alone. Any others are sampled by reparameterisation, and appear only in `log_weights`.
"""

from objectwise.estimators.bounds import Targets, ciwae, dreg, elbo, iwae, miwae, piwae
from objectwise.estimators.diagnostics import (
    Evidence,
    directional_signal_to_noise,
    effective_sample_size,
    evidence,
    signal_to_noise,
)
from objectwise.estimators.filtering import Filtered, fivo_step
from objectwise.estimators.relaxations import (
    concrete,
    overlapping_exponentials,
    overlapping_log_density,
    relax,
    spike_and_exponential,
)
from objectwise.estimators.reweighted import defensive_logits, defensive_wake_wake, wake_sleep, wake_wake
from objectwise.estimators.score_function import Controlled, nvil, reinforce, vimco

__all__ = [
    "Controlled",
    "Evidence",
    "Filtered",
    "Targets",
    "ciwae",
    "concrete",
    "defensive_logits",
    "defensive_wake_wake",
    "directional_signal_to_noise",
    "dreg",
    "effective_sample_size",
    "elbo",
    "evidence",
    "fivo_step",
    "iwae",
    "miwae",
    "nvil",
    "overlapping_exponentials",
    "overlapping_log_density",
    "piwae",
    "reinforce",
    "relax",
    "signal_to_noise",
    "spike_and_exponential",
    "vimco",
    "wake_sleep",
    "wake_wake",
]
