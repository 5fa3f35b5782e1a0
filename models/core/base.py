"""What the runner asks of a model."""

import abc
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.models.core.noise import Noise, draw_noise

Tensors = dict[str, tf.Tensor]
# `tf.function` without AutoGraph, whose rewriting of the source takes about a quarter of a command's start-up.
graph_function = functools.partial(tf.function, autograph=False)


class Endpoint(NamedTuple):
    """A serving signature.

    Attributes:
        function: takes the keys of `example`.
        example: a valid request, which warms the server up. Its first axis is the batch, and its others are fixed.
        free_shapes: replaces the shapes of inputs that follow another rule, with None for each free axis.
    """

    function: Callable[..., Tensors]
    example: Tensors
    free_shapes: Mapping[str, tuple[int | None, ...]] = {}


@stores_arguments
class Model(keras.Model, abc.ABC):
    """A Keras model with a per-example objective. `compile` needs an optimizer and no loss.

    A subclass gives `call`, `objective` and `endpoints`, and `noise_spec` if its objective needs noise. It names every
    layer, since checkpoints know weights by path. Each family's base class adds abstract methods.

    Args:
        seed: seeds the noise of `fit`.
    """

    supports_xla = True
    input_key = "image"  # What `fit` calls its input when that is not a dictionary.

    def __init__(self, seed: int = 0, **kwargs: Any) -> None:
        # A fixed name keeps the weights' paths the same in every process. Likelihoods need float32 inputs.
        super().__init__(**{"name": type(self).__name__} | kwargs | {"autocast": False})
        self.loss_mean = keras.metrics.Mean(name="loss")
        self.supports_jit = self.supports_xla

    @abc.abstractmethod
    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        """Returns float32 values [B]: `loss`, a loss for each other group of variables, and anything worth logging."""

    def held_out_objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        """`objective` for validation. A model with batch norm overrides it, so that its averages do not move."""
        return self.objective(batch, noise, step)

    def call_inputs(self, inputs: Any) -> Any:
        """Returns what `call` takes of what `fit` was given, where training needs more than inference."""
        return inputs

    def noise_spec(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Noise]:
        """Returns the noise that `objective` needs for one example of these shapes."""
        return {}

    @abc.abstractmethod
    def endpoints(self) -> dict[str, Endpoint]:
        """Returns the serving signatures, with `serving_default` among them."""

    def load_pretrained(self) -> None:
        """Fetches the weights that a built model starts its training from, if there are any."""

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        """Maps each loss of `objective` to the variables that it trains. The runner gives each its own optimizer."""
        return {"loss": self.trainable_variables}

    def variables_outside(self, *layers: keras.Layer) -> list[keras.Variable]:
        """Returns the trainable variables that are in none of `layers`, for `variable_groups`."""
        theirs = {id(variable) for layer in layers for variable in layer.trainable_variables}
        return [variable for variable in self.trainable_variables if id(variable) not in theirs]

    @property
    def metrics(self) -> list[keras.Metric]:
        # Keras adds a tracker of the compiled loss, which there is none of. `evaluate` would return the loss twice.
        return [metric for metric in super().metrics if metric.name != "loss" or metric is self.loss_mean]

    def compute_output_spec(self, inputs: Any) -> dict[str, keras.KerasTensor]:
        specs = keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), inputs)
        traced = graph_function(self.call).get_concrete_function(specs)
        outputs = traced.structured_outputs
        return {key: keras.KerasTensor(tuple(value.shape), value.dtype.name) for key, value in outputs.items()}

    def train_step(self, data: Any) -> Tensors:
        replica = tf.distribute.get_replica_context()
        step = tf.cast(self.optimizer.iterations, tf.int64)
        with tf.GradientTape(persistent=True) as tape:
            terms = self._track_objective(
                self.objective, data, step, step * replica.num_replicas_in_sync + _replica_id(replica)
            )
            losses = {
                name: self.optimizer.scale_loss(tf.reduce_mean(terms[name]) / replica.num_replicas_in_sync)
                for name in self.variable_groups()
            }
        pairs = [
            pair
            for name, variables in self.variable_groups().items()
            for pair in zip(tape.gradient(losses[name], variables), variables, strict=True)
        ]
        # In the model's order, because a loaded `.keras` file builds its optimizer in that.
        order = {id(variable): index for index, variable in enumerate(self.trainable_variables)}
        self.optimizer.apply_gradients(sorted(pairs, key=lambda pair: order[id(pair[1])]))
        return {"loss": self.loss_mean.result()}

    def test_step(self, data: Any) -> Tensors:
        step = tf.cast(self.optimizer.iterations, tf.int64)
        self._track_objective(self.held_out_objective, data, step, tf.constant(-1, tf.int64))
        inputs, labels, _ = keras.utils.unpack_x_y_sample_weight(data)
        scores = {} if labels is None else self.compute_metrics(inputs, labels, self(self.call_inputs(inputs)))
        return scores | {"loss": self.loss_mean.result()}

    def get_metrics_result(self) -> Tensors:
        # Keras builds compiled metrics at their first update, and training, which has no labels, never makes one.
        if self._compile_metrics is not None and not self._compile_metrics.built:
            return {"loss": self.loss_mean.result()}
        return super().get_metrics_result()

    def _track_objective(
        self, objective: Callable[..., Tensors], data: Any, step: tf.Tensor, draw: tf.Tensor
    ) -> Tensors:
        inputs, _, _ = keras.utils.unpack_x_y_sample_weight(data)
        batch = dict(inputs) if isinstance(inputs, Mapping) else {self.input_key: inputs}
        if not self.built:
            self(self.call_inputs(inputs))
        spec = self.noise_spec({key: tuple(value.shape[1:]) for key, value in batch.items()})
        noise = draw_noise(spec, tf.shape(batch[self.input_key])[0], tf.stack([tf.cast(self.seed, tf.int64), draw]))
        terms = objective(batch, noise, step)
        self.loss_mean.update_state(terms["loss"][:, None], sample_weight=tf.ones_like(terms["loss"])[:, None])
        return terms


def _replica_id(replica: tf.distribute.ReplicaContext) -> tf.Tensor:
    return tf.cast(replica.replica_id_in_sync_group, tf.int64)
