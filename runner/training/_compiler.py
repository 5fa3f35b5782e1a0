"""Chooses between XLA and a plain graph by timing both, since the faster depends on the model and the processor."""

import json
import time

from absl import logging

from objectwise.runner.training._stretches import Stretches
from objectwise.runner.training.cluster import Cluster
from objectwise.runner.training.feed import Feed
from objectwise.runner.training.stepper import Stepper

_TIMED_CALLS = 4
_FEWEST_STEPS = 20  # In a shorter run, the trial itself would cost more than it can save.
_SHORT_RUN_SECONDS = 10


def faster_compiler(stepper: Stepper, feed: Feed, steps: int, accumulation_steps: int, cluster: Cluster) -> str:
    """Returns "xla" or "plain" for a run of so many steps, the same on every worker. No variable is changed."""
    if not stepper.model.supports_xla or steps < _FEWEST_STEPS:
        return "plain"
    before = [(variable, variable.numpy()) for variable in stepper.variables().values()]
    loss_scale = stepper.loss_scale

    def seconds(xla: bool) -> tuple[float, float]:
        """Returns the chief's time to compile, and for a step."""
        logging.info("Compiling the training step %s XLA, to time it.", "with" if xla else "without")
        stepper.xla, began = xla, time.perf_counter()
        stretches = Stretches(stepper, feed, range(2**30), accumulation_steps)
        stretches.take()
        compiling = time.perf_counter() - began
        terms = [stretches.take().result.terms for _ in range(_TIMED_CALLS)]
        for variable, value in before:
            variable.assign(value)
        stepper.loss_scale = loss_scale
        step = min(x["step_seconds"] - x["data_wait_seconds"] for x in terms)
        return json.loads(cluster.broadcast(json.dumps([compiling, step]).encode()))

    compiling, plain = seconds(xla=False)
    if plain * steps < max(_SHORT_RUN_SECONDS, 2 * compiling):  # XLA would still be compiling when this has ended.
        return "plain"
    _, compiled = seconds(xla=True)
    logging.info("A step takes %.3g ms with XLA, and %.3g ms without.", 1000 * compiled, 1000 * plain)
    return "xla" if compiled < plain else "plain"
