"""Chooses between XLA and a plain graph by timing both, since the faster depends on the model and the processor."""

import json
import statistics

import tensorflow as tf
from absl import logging

from objectwise.runner.training._stretches import Stretches
from objectwise.runner.training.cluster import Cluster
from objectwise.runner.training.feed import Feed
from objectwise.runner.training.stepper import Stepper

_ROUNDS = 7
_FEWEST_STEPS = 20  # In a shorter run, the trial itself would cost more than it can save.
_SHORT_RUN_SECONDS = 10


def faster_compiler(stepper: Stepper, feed: Feed, steps: int, accumulation_steps: int, cluster: Cluster) -> str:
    """Returns "xla" or "plain" for a run of so many steps, the same on every worker. No variable is changed."""
    if not stepper.model.supports_xla or steps < _FEWEST_STEPS:
        return "plain"
    before, loss_scale = [(x, x.numpy()) for x in stepper.variables().values()], stepper.loss_scale
    stretches = Stretches(stepper, feed, range(2**30), accumulation_steps)

    def seconds(xla: bool) -> float:
        """Returns the chief's time for a step."""
        stepper.xla = xla
        terms = stretches.take().result.terms
        for variable, value in before:
            variable.assign(value)
        stepper.loss_scale = loss_scale
        return json.loads(cluster.broadcast(json.dumps(terms["step_seconds"] - terms["data_wait_seconds"]).encode()))

    logging.info("Compiling the training step without XLA, to time it.")
    compiling = seconds(xla=False)
    if _is_short(min(seconds(xla=False) for _ in range(3)) * steps, compiling):
        return "plain"
    logging.info("Compiling it with XLA.")
    try:
        seconds(xla=True)
    except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError):
        logging.warning("XLA cannot compile this step, so it runs without. --compiler=xla shows why.")
        return "plain"
    # In turns, so that other work on the machine slows both alike.
    rounds = [(seconds(xla=True), seconds(xla=False)) for _ in range(_ROUNDS)]
    compiled, plain = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    logging.info("A step takes %.3g ms with XLA, and %.3g ms without.", compiled, plain)
    return "xla" if compiled < plain else "plain"


def _is_short(run_seconds: float, compiling_seconds: float) -> bool:
    """Whether a run would end before XLA, which compiles for about twice as long, could pay for that."""
    return run_seconds < max(_SHORT_RUN_SECONDS, 2 * compiling_seconds)
