"""Feeds a stage to the stepper, as many steps at a time as take a moment. `train` and `sweep` both go through it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from objectwise.runner.training.feed import Feed
from objectwise.runner.training.stepper import Stepper, StepResult

_SECONDS_A_CALL = 0.25  # Long enough to hide Python, and short enough to obey a signal.


class Stretch(NamedTuple):
    steps: int
    result: StepResult  # With `step_seconds` and `data_wait_seconds` among its terms.


class Stretches:
    """`step` is how many steps the run has taken. The first call to `take` compiles, and takes one."""

    def __init__(self, stepper: Stepper, feed: Feed, steps: range, accumulation_steps: int = 1) -> None:
        self.stepper, self.step, self.end = stepper, steps.start, steps.stop
        if stepper.can_loop:
            self._inputs = feed.blocks(steps, accumulation_steps)
        else:
            self._inputs = feed.distribute(stepper.strategy, steps, accumulation_steps)
        self._used = self._size = 0  # Steps of the present block.
        self._at_once = 1

    def take(self, pauses: Sequence[int] = (), stop: bool = False, save: bool = False) -> Stretch:
        """Trains on, but not past the next multiple of any of `pauses`. `stop` and `save` come back in the result."""
        began = time.perf_counter()
        if self._used == self._size:
            self._block = next(self._inputs)
            self._used, self._size = 0, len(self._block["weight"]) if self.stepper.can_loop else 1
        fed = time.perf_counter()
        if self.stepper.can_loop:
            limits = [self.end - self.step, *(pause - self.step % pause for pause in pauses if pause)]
            count = min(self._at_once, self._size - self._used, *limits)
            taken, result = self.stepper.steps(self._block, self._used, count, self.step)
            result = result._replace(stop=stop, save=save)
        else:
            taken, result = 1, self.stepper.step(self._block, self.step, stop=stop, save=save)
        self.step, self._used, ended = self.step + taken, self._used + taken, time.perf_counter()
        self._at_once = max(int(_SECONDS_A_CALL * taken / (ended - fed)), 1)
        timing = {"step_seconds": (ended - began) / taken, "data_wait_seconds": (fed - began) / taken}
        return Stretch(taken, result._replace(terms=result.terms | timing))
