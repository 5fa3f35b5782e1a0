"""Chooses between XLA and a plain graph by trial, since the model and the processor decide which runs, or is faster."""

import json
import re
import statistics

import tensorflow as tf
from absl import logging

from objectwise.runner.training.cluster import Cluster
from objectwise.runner.training.feed import Feed
from objectwise.runner.training.stepper import Stepper
from objectwise.runner.training.stretches import Stretches

_ROUNDS = 7
_FEWEST_STEPS = 20  # In a shorter run, the trial itself would cost more than it can save.
_SHORT_RUN_SECONDS = 10


def faster_compiler(stepper: Stepper, feed: Feed, steps: int, accumulation_steps: int, cluster: Cluster) -> str:
    """Returns "xla" or "plain" for a run of so many steps, the same on every worker. No variable is changed."""
    if not stepper.model.supports_xla or steps < _FEWEST_STEPS:
        return "plain"
    trial = _Trial(stepper, feed, accumulation_steps, cluster)
    logging.info("Compiling the training step without XLA, to time it.")
    compiling = trial.seconds(xla=False)
    if _is_short(min(trial.seconds(xla=False) for _ in range(3)) * steps, compiling):
        return "plain"
    logging.info("Compiling it with XLA.")
    if trial.xla_refusal():
        logging.warning("XLA cannot compile this step, so it runs without. --compiler=xla shows why.")
        return "plain"
    # In turns, so that other work on the machine slows both alike.
    rounds = [(trial.seconds(xla=True), trial.seconds(xla=False)) for _ in range(_ROUNDS)]
    compiled, plain = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    logging.info("A step takes %.3g ms with XLA, and %.3g ms without.", compiled, plain)
    return "xla" if compiled < plain else "plain"


def xla_refusal(stepper: Stepper, feed: Feed, accumulation_steps: int, cluster: Cluster) -> str | None:
    """Returns why XLA cannot compile the step, or None if it can. No variable is changed."""
    logging.info("Compiling the training step with XLA, to try it.")
    return _Trial(stepper, feed, accumulation_steps, cluster).xla_refusal()


def cause_of(error: tf.errors.OpError) -> str:
    """Returns TensorFlow's own sentence, without the stack of the operation around it."""
    lines = [line.strip() for line in error.message.splitlines()]
    return next((line for line in lines if re.search(r"\bdeterminis(m|tic)\b.* ", line, re.IGNORECASE)), lines[0])


class _Trial:
    """Takes steps, and undoes each."""

    def __init__(self, stepper: Stepper, feed: Feed, accumulation_steps: int, cluster: Cluster) -> None:
        self.stepper, self.cluster = stepper, cluster
        self.values = [(variable, variable.numpy()) for variable in stepper.variables().values()]
        self.loss_scale = stepper.loss_scale
        self.stretches = Stretches(stepper, feed, range(2**30), accumulation_steps)

    def seconds(self, xla: bool) -> float:
        """Returns the chief's time for a step."""
        self.stepper.xla = xla
        terms = self.stretches.take().result.terms
        for variable, value in self.values:
            variable.assign(value)
        self.stepper.loss_scale = self.loss_scale
        own = terms["step_seconds"] - terms["data_wait_seconds"]
        return json.loads(self.cluster.broadcast(json.dumps(own).encode()))

    def xla_refusal(self) -> str | None:
        try:
            self.seconds(xla=True)
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError) as error:
            return cause_of(error)
        return None


def _is_short(run_seconds: float, compiling_seconds: float) -> bool:
    """Whether a run would end before XLA, which compiles for about twice as long, could pay for that."""
    return run_seconds < max(_SHORT_RUN_SECONDS, 2 * compiling_seconds)
