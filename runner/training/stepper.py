"""Training steps on any strategy: accumulate, sum over replicas, clip, apply."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from objectwise.exported.snapshot import named_weights
from objectwise.models.core.base import Model, Tensors, graph_function
from objectwise.runner.config import Config
from objectwise.runner.training.optimizers import build_optimizer

Gradients = dict[str, list[tf.Tensor]]  # By the name of the loss.
_FIRST_LOSS_SCALE = 2.0**15
_STEPS_TO_RAISE_LOSS_SCALE = 1000


class StepResult(NamedTuple):
    terms: dict[str, float]  # Means over the global batch, and over the steps.
    finite: bool  # If not, the last step failed.
    stop: bool  # Whether any worker asked for this,
    save: bool  # or for this.


class _Graphs(NamedTuple):
    summed: Callable[..., Any]
    apply: Callable[..., Any]
    loop: Callable[..., Any]


class Stepper:
    """Owns the optimizers. The model must have been built in the strategy's scope.

    Attributes:
        xla: whether steps are compiled with XLA. It may be changed at any time, if the model `supports_xla`.
        can_loop: whether `steps` may be used, which needs one device and no loss scale.
    """

    def __init__(self, model: Model, config: Config, strategy: tf.distribute.Strategy) -> None:
        self.model, self.strategy, self.groups = model, strategy, model.variable_groups()
        self.settings = {name: config.for_group(name) for name in self.groups}
        self.scales_loss = model.compute_dtype == "float16"  # Whose small gradients would round to 0.
        self.loss_scale = _FIRST_LOSS_SCALE if self.scales_loss else 1.0
        with strategy.scope():
            self.optimizers = {name: build_optimizer(x, model.compute_dtype) for name, x in self.settings.items()}
            for name, optimizer in self.optimizers.items():
                optimizer.build(self.groups[name])
        self.xla, self._alone = model.supports_xla, strategy is tf.distribute.get_strategy()
        self.can_loop = self._alone and not self.scales_loss
        self._gradients = graph_function(self._weighted_gradients)  # Traced once, with XLA or without.
        self._graphs = {xla: self._make_graphs(xla) for xla in (False, True)}

    def _make_graphs(self, xla: bool) -> _Graphs:
        # XLA fails on a replica's whole step and on updates of mirrored variables.
        gradients = graph_function(lambda *inputs: self._gradients(*inputs), jit_compile=xla)
        summed = graph_function(functools.partial(self._sum_over_replicas, gradients))
        apply = graph_function(lambda x: self.strategy.run(self._clip_and_apply, (x,)), jit_compile=xla and self._alone)
        return _Graphs(summed, apply, graph_function(functools.partial(self._loop, summed, apply, xla)))

    def variables(self) -> dict[str, keras.Variable]:
        """Returns all that a checkpoint must hold, by name."""
        named = {f"model/{name}": variable for name, variable in named_weights(self.model).items()}
        for group, optimizer in self.optimizers.items():
            named |= {f"optimizer/{group}/{variable.name}": variable for variable in optimizer.variables}
        return named

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: variable.numpy() for name, variable in self.variables().items()}

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, variable in self.variables().items():
            variable.assign(arrays[name])

    def step(self, inputs: Any, step: int, stop: bool = False, save: bool = False) -> StepResult:
        """Trains on one batch, unless its loss is not finite.

        `stop` and `save` travel with the gradients, so that all workers act on them at once.
        """
        while True:
            controls = tf.constant([step, self.loss_scale, stop, save], tf.float64)
            gradients, summary = self._graphs[self.xla].summed(inputs, controls)
            terms = {name: float(value) for name, value in summary.items()}
            requests = terms.pop("stop") > 0, terms.pop("save") > 0
            finite = math.isfinite(terms["gradient_norm"] + sum(terms[name] for name in self.groups))
            if finite or self.loss_scale <= 2.0**-15 or not self.scales_loss:
                break
            self.loss_scale /= 2  # The same batch again, so that no step is lost to an overflow.
        if finite:
            self._graphs[self.xla].apply(gradients)
        if self.scales_loss and (step + 1) % _STEPS_TO_RAISE_LOSS_SCALE == 0:
            self.loss_scale *= 2
        return StepResult(terms, finite, *requests)

    def steps(self, block: Any, start: int, count: int, step: int) -> tuple[int, StepResult]:
        """Trains on `count` of a block's batches from `start` in one call, and returns how many steps were taken.

        They are fewer if one is not finite, which spoils the weights. How steps are cut into calls changes no bit.
        """
        ((names, totals),) = self._graphs[self.xla].loop(block, tf.constant([start, count, step], tf.int64)).items()
        sums = dict(zip(names, totals.numpy().tolist(), strict=True))
        taken, finite = round(sums.pop("steps")), math.isfinite(sums.pop("check"))
        return taken, StepResult({name: total / taken for name, total in sums.items()}, finite, False, False)

    def _loop(self, summed: Any, apply: Callable[..., Any], xla: bool, block: Any, asked: tf.Tensor) -> Any:
        """Maps the terms' names to their sums in one tensor, since each fetch costs as much as a small step."""
        one = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape[1:], x.dtype), block)
        traced = summed.get_concrete_function(one, tf.TensorSpec([4], tf.float64))
        names = [name for name in traced.structured_outputs[1] if name not in ("stop", "save")]

        # A small model is five times as fast with the loop compiled too, but there XLA's convolutions are very slow.
        @graph_function(jit_compile=xla and not _convolves(traced.graph))
        def run(block: Any, start: tf.Tensor, count: tf.Tensor, first_step: tf.Tensor) -> tf.Tensor:
            def one_step(index: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                controls = tf.cast(tf.stack([first_step + index, 1, 0, 0]), tf.float64)
                # A slice would make XLA compile anew for each `start`.
                gradients, terms = traced(tf.nest.map_structure(lambda x: tf.gather(x, start + index), block), controls)
                apply(gradients)
                check = terms["gradient_norm"] + sum(terms[name] for name in self.groups)
                return index + 1, totals + tf.cast(tf.stack([check, 1.0, *map(terms.get, names)]), tf.float64)

            def goes_on(index: tf.Tensor, totals: tf.Tensor) -> tf.Tensor:
                return (index < count) & tf.math.is_finite(totals[0])

            nothing = (0 * count, tf.zeros(2 + len(names), tf.float64))
            return tf.while_loop(goes_on, one_step, nothing, parallel_iterations=1)[1]

        return {("check", "steps", *names): run(block, *tf.unstack(asked))}

    def _sum_over_replicas(
        self, gradients_of: Callable[..., Any], inputs: Any, controls: tf.Tensor
    ) -> tuple[Any, Tensors]:
        gradients, summary = self.strategy.run(functools.partial(self._sum_gradients, gradients_of), (inputs, controls))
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

    def _sum_gradients(
        self, gradients_of: Callable[..., Any], inputs: Any, controls: tf.Tensor
    ) -> tuple[Gradients, Tensors]:
        step, scale = tf.cast(controls[0], tf.int64), tf.cast(controls[1], tf.float32)

        def part(index: Any) -> tuple[Gradients, Tensors]:
            return gradients_of(tf.nest.map_structure(lambda x: x[index], inputs), step, scale)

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


def _convolves(graph: tf.Graph) -> bool:
    definition = graph.as_graph_def()
    nodes = (*definition.node, *(node for function in definition.library.function for node in function.node_def))
    return any(re.match(r"Conv(\dD|$)|DepthwiseConv", node.op) for node in nodes)
