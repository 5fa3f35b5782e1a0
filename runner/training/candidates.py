"""Chooses among several starts of one run, by their loss on held-out examples after a short trial."""

from collections.abc import Callable, Sequence

import numpy as np
from absl import logging

from objectwise.exported.snapshot import named_weights
from objectwise.models import Model
from objectwise.runner.config import MOST_CANDIDATES, Config
from objectwise.runner.errors import RunError
from objectwise.runner.training.checkpoints import Progress
from objectwise.runner.training.stepper import Stepper

Losses = Sequence[float | None]


def seed_of(config: Config, seed: int, candidate: int = 0) -> int:
    """Returns the seed of a candidate's weights. Each `--seed` has a range of its own."""
    return (seed * MOST_CANDIDATES + candidate) % 2**32 if config.trial_steps else seed


def described(losses: Losses, trial_steps: int) -> str:
    shown = ", ".join("not finite" if loss is None else f"{loss:.5g}" for loss in losses)
    return (
        f"Number {_best(losses) + 1} of {len(losses)} went on. After {trial_steps:,} steps each, their losses on "
        f"held-out examples were {shown}."
    )


def _best(losses: Losses) -> int:
    return int(np.argmin([np.inf if loss is None else loss for loss in losses]))


class Candidates:
    """They take turns in one `stepper`, which is compiled once. It must not have trained yet.

    Attributes:
        leader: the variables of the best so far, with its optimizer's. Checkpoints hold them.
    """

    def __init__(self, config: Config, stepper: Stepper, make_model: Callable[[int], Model]) -> None:
        self.config, self.stepper, self.make_model = config, stepper, make_model
        self.leader: dict[str, np.ndarray] = {}
        self._unused = stepper.arrays() if config.trial_steps else {}

    def are_on_trial(self, progress: Progress) -> bool:
        return self.config.trial_steps > 0 and len(progress.candidate_losses) < self.config.candidates

    def judge(self, progress: Progress, loss: float | None) -> None:
        """Takes the loss of the one whose trial has ended. The next takes its place, or after the last, the best."""
        losses, steps = progress.candidate_losses, self.config.trial_steps
        losses.append(loss)
        if loss is not None and _best(losses) == len(losses) - 1:
            self.leader = self.stepper.arrays()
        if self.are_on_trial(progress):
            weights = named_weights(self.make_model(len(losses)))
            self.stepper.assign(self._unused | {f"model/{name}": x.numpy() for name, x in weights.items()})
            progress.step, progress.other_steps = 0, len(losses) * steps
            return
        if not self.leader:
            raise RunError(
                f"The loss was not finite for any of the {len(losses)} candidates. In another --run_dir, try a lower "
                "--config.learning_rate, a --config.clip_norm, or --precision=float32."
            )
        logging.info("Candidates: %s", described(losses, steps))
        self.stepper.assign(self.leader)
        self.leader, progress.step, progress.other_steps = {}, steps, (len(losses) - 1) * steps
