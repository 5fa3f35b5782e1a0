"""One training step on any strategy: accumulate, sum over replicas, clip, apply."""

import math
import operator
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from objectwise.exported.snapshot import named_weights
from objectwise.models.core.base import Model, Tensors, graph_function
from objectwise.runner.config import Config
from objectwise.runner.training.optimizers import build_optimizer

Gradients = dict[str, list[tf.Tensor]]  # By the name of the loss.
_FIRST_LOSS_SCALE = 2.0**15
_STEPS_TO_RAISE_LOSS_SCALE = 1000


class StepResult(NamedTuple):
    terms: dict[str, float]  # Means over the global batch.
    finite: bool  # If not, the weights were left alone.
    stop: bool  # Whether any worker asked for this,
    save: bool  # or for this.


class Stepper:
    """Owns the optimizers. The model must have been built in the strategy's scope."""

    def __init__(self, model: Model, config: Config, strategy: tf.distribute.Strategy) -> None:
        self.model, self.strategy, self.groups = model, strategy, model.variable_groups()
        self.settings = {name: config.for_group(name) for name in self.groups}
        self.scales_loss = model.compute_dtype == "float16"  # Whose small gradients would round to 0.
        self.loss_scale = _FIRST_LOSS_SCALE if self.scales_loss else 1.0
        with strategy.scope():
            self.optimizers = {name: build_optimizer(settings) for name, settings in self.settings.items()}
            for name, optimizer in self.optimizers.items():
                optimizer.build(self.groups[name])
        # XLA fails on a replica's whole step, and on updates of mirrored variables.
        self._gradients = graph_function(self._weighted_gradients, jit_compile=model.supports_xla)
        self._summed = graph_function(self._sum_over_replicas)
        alone = strategy is tf.distribute.get_strategy()
        self._apply = graph_function(
            lambda gradients: strategy.run(self._clip_and_apply, (gradients,)), jit_compile=alone
        )
        self._many_steps = graph_function(self._run_steps, jit_compile=model.supports_xla)

    def variables(self) -> dict[str, keras.Variable]:
        """Returns all that a checkpoint must hold, by name."""
        named = {f"model/{name}": variable for name, variable in named_weights(self.model).items()}
        for group, optimizer in self.optimizers.items():
            named |= {f"optimizer/{group}/{variable.name}": variable for variable in optimizer.variables}
        return named

    def step(self, inputs: Any, step: int, stop: bool = False, save: bool = False) -> StepResult:
        """Trains on one batch. `stop` and `save` travel with the gradients, so that all workers act on them at once."""
        while True:
            controls = tf.constant([step, self.loss_scale, stop, save], tf.float64)
            gradients, summary = self._summed(inputs, controls)
            terms = {name: float(value) for name, value in summary.items()}
            requests = terms.pop("stop") > 0, terms.pop("save") > 0
            finite = math.isfinite(terms["gradient_norm"] + sum(terms[name] for name in self.groups))
            if finite or self.loss_scale <= 2.0**-15 or not self.scales_loss:
                break
            self.loss_scale /= 2  # The same batch again, so that no step is lost to an overflow.
        if finite:
            self._apply(gradients)
        if self.scales_loss and (step + 1) % _STEPS_TO_RAISE_LOSS_SCALE == 0:
            self.loss_scale *= 2
        return StepResult(terms, finite, *requests)

    def many_steps(self, batches: Tensors, noise: Tensors, first_step: int, count: int) -> float:
        """Trains on the first `count` of batches [steps,B,...] in one call, and returns the mean loss.

        For a tiny model this is many times quicker than `step`. It is for one device, in float32.
        """
        return float(self._many_steps(batches, noise, tf.constant(first_step, tf.int64), tf.constant(count, tf.int64)))

    def _run_steps(self, batches: Tensors, noise: Tensors, first_step: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        def one_step(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            inputs = tf.nest.map_structure(operator.itemgetter(index), {"batch": batches, "noise": noise})
            weight = 1 / tf.nest.flatten(batches)[0].shape[1]
            gradients, terms = self._weighted_gradients(inputs | {"weight": weight}, first_step + index, 1.0)
            self._clip_and_apply(gradients)
            return index + 1, total + terms["loss"]

        _, total = tf.while_loop(lambda index, _: index < count, one_step, (0 * count, 0.0), parallel_iterations=1)
        return total / tf.cast(count, tf.float32)

    def _sum_over_replicas(self, inputs: Any, controls: tf.Tensor) -> tuple[Any, Tensors]:
        gradients, summary = self.strategy.run(self._sum_gradients, (inputs, controls))
        return gradients, {name: self.strategy.experimental_local_results(x)[0] for name, x in summary.items()}

    def _weighted_gradients(self, inputs: Any, step: tf.Tensor, scale: tf.Tensor) -> tuple[Gradients, Tensors]:
        with tf.GradientTape(persistent=len(self.groups) > 1) as tape:
            terms = self.model.objective(inputs["batch"], inputs["noise"], step)
            totals = {name: tf.reduce_sum(values * inputs["weight"]) for name, values in terms.items()}
            losses = {name: totals[name] * scale for name in self.groups}
        gradients = {}
        for name, variables in self.groups.items():
            found = zip(tape.gradient(losses[name], variables), variables, strict=True)
            gradients[name] = [tf.zeros(v.shape) if g is None else tf.convert_to_tensor(g) / scale for g, v in found]
        return gradients, totals

    def _sum_gradients(self, inputs: Any, controls: tf.Tensor) -> tuple[Gradients, Tensors]:
        step, scale = tf.cast(controls[0], tf.int64), tf.cast(controls[1], tf.float32)

        def part(index: Any) -> tuple[Gradients, Tensors]:
            return self._gradients(tf.nest.map_structure(lambda x: x[index], inputs), step, scale)

        sums, parts = part(0), inputs["weight"].shape[0]
        if parts > 1:  # In turn, so that one part's activations are in memory at a time.
            _, sums = tf.while_loop(
                lambda index, _: index < parts,
                lambda index, sums: (index + 1, tf.nest.map_structure(tf.add, sums, part(index))),
                (1, sums),
                parallel_iterations=1,
            )
        gradients, totals = sums
        totals = totals | {"stop": tf.cast(controls[2], tf.float32), "save": tf.cast(controls[3], tf.float32)}
        gradients, totals = tf.distribute.get_replica_context().all_reduce("SUM", (gradients, totals))
        return gradients, totals | {"gradient_norm": tf.linalg.global_norm(tf.nest.flatten(gradients))}

    def _clip_and_apply(self, gradients: Gradients) -> None:
        for name, summed in gradients.items():
            if self.settings[name].clip_norm:
                summed, _ = tf.clip_by_global_norm(summed, self.settings[name].clip_norm)
            # The optimizer sums over the replicas once more.
            shares = [gradient / self.strategy.num_replicas_in_sync for gradient in summed]
            self.optimizers[name].apply(shares, self.groups[name])
