"""Deals each step's global batch, with its noise, to the replicas."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from objectwise.data.example import Example
from objectwise.models import Model
from objectwise.models.core.noise import draw_noise
from objectwise.runner.config import Stage
from objectwise.runner.training.example_store import ExampleStore


class Feed:
    """The batches of one stage. Example i of step t and its noise are the same however the batch is split."""

    def __init__(self, spool: ExampleStore, stage: Stage, model: Model, seed: int, batch_size: int) -> None:
        self.spool, self.stage, self.seed, self.batch_size = spool, stage, seed, batch_size
        sample = self.read(spool.held_out[:1])
        self.batch_spec = {key: tf.TensorSpec(array.shape[1:], array.dtype) for key, array in sample.items()}
        self.noise_spec = model.noise_spec({key: array.shape[1:] for key, array in sample.items()})

    def read(self, indices: np.ndarray) -> Example:
        batch = self.spool.read(indices)
        return self.stage.transform(batch) if self.stage.transform else batch

    def distribute(self, strategy: tf.distribute.Strategy, steps: range, accumulation_steps: int) -> Iterator[Any]:
        """Yields `batch`, `noise` and `weight`, each [accumulation_steps, examples, ...] on every replica.

        A batch that does not divide evenly is padded with repeats whose weight is 0.
        """
        parts = strategy.num_replicas_in_sync * accumulation_steps
        shape = (accumulation_steps, -(-self.batch_size // parts))
        places_by_replica = np.arange(parts * shape[1]).reshape(-1, *shape)

        def with_noise(step: tf.Tensor, places: tf.Tensor, batch: dict[str, tf.Tensor]) -> dict[str, Any]:
            noise = draw_noise(self.noise_spec, self.batch_size, tf.stack([tf.constant(self.seed, tf.int64), step]))
            return {
                "batch": batch,
                "noise": {name: tf.gather(value, places % self.batch_size) for name, value in noise.items()},
                "weight": tf.cast(places < self.batch_size, tf.float32) / self.batch_size,
            }

        def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            def shards() -> Iterator[tuple[int, np.ndarray, Example]]:
                for step in steps:
                    indices = self.spool.batch_indices(self.seed, step, self.batch_size)
                    for places in np.split(places_by_replica, context.num_input_pipelines)[context.input_pipeline_id]:
                        batch = self.read(indices[places.ravel() % self.batch_size])
                        yield step, places, {key: x.reshape(*shape, *x.shape[1:]) for key, x in batch.items()}

            batch = {key: tf.TensorSpec((*shape, *spec.shape), spec.dtype) for key, spec in self.batch_spec.items()}
            signature = (tf.TensorSpec((), tf.int64), tf.TensorSpec(shape, tf.int64), batch)
            return tf.data.Dataset.from_generator(shards, output_signature=signature).map(with_noise).prefetch(4)

        return iter(strategy.distribute_datasets_from_function(for_worker))

    def held_out_specs(self) -> tuple[dict[str, tf.TensorSpec], dict[str, tf.TensorSpec]]:
        """Leaves only the batch's size free: a model may need a clip's length, which changes between stages."""
        batch = {key: tf.TensorSpec((None, *spec.shape), spec.dtype) for key, spec in self.batch_spec.items()}
        return batch, {name: tf.TensorSpec((None, *noise.shape)) for name, noise in self.noise_spec.items()}

    def held_out(self, examples_at_once: int) -> Iterator[tuple[Example, dict[str, tf.Tensor]]]:
        """Yields the validation examples, with the same noise every time."""
        noise = draw_noise(self.noise_spec, len(self.spool.held_out), tf.constant([self.seed, -1], tf.int64))
        for start in range(0, len(self.spool.held_out), examples_at_once):
            part = slice(start, start + examples_at_once)
            yield self.read(self.spool.held_out[part]), {name: value[part] for name, value in noise.items()}
