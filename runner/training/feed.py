"""Deals each step's global batch, with its noise, to the replicas."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from objectwise.data.example import Example
from objectwise.models import Model
from objectwise.models.core.noise import draw_noise
from objectwise.runner.config import Stage
from objectwise.runner.training.example_store import ExampleStore

_NUMBERS_IN_A_BLOCK = 5_000_000
_MOST_STEPS_IN_A_BLOCK = 400
_STEPS_IN_A_TURN = 8  # Of the loop that draws noise. For a tiny model, a turn costs as much as a step's noise.
_BLOCKS_AT_ONCE = 2  # Drawing noise is most of the pipeline's work, and needs no Python.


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
        places = self._places(strategy.num_replicas_in_sync, accumulation_steps)

        def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            own = np.split(places, context.num_input_pipelines)[context.input_pipeline_id]
            return self._dataset(steps, own).unbatch().take(len(steps)).unbatch().prefetch(2 * len(own))

        return iter(strategy.distribute_datasets_from_function(for_worker))

    def blocks(self, steps: range, accumulation_steps: int) -> Iterator[Any]:
        """For one device, yields what `distribute` does for several steps at once, along a new first axis."""
        dataset = self._dataset(steps, self._places(1, accumulation_steps))
        return iter(dataset.map(lambda block: tf.nest.map_structure(lambda x: tf.squeeze(x, 1), block)).prefetch(1))

    def _places(self, replicas: int, accumulation_steps: int) -> np.ndarray:
        """Returns the places in the global batch, [replicas, accumulation_steps, examples]."""
        parts = replicas * accumulation_steps
        return np.arange(parts * -(-self.batch_size // parts)).reshape(replicas, accumulation_steps, -1)

    def _dataset(self, steps: range, places: np.ndarray) -> tf.data.Dataset:
        """Returns blocks [steps, *places.shape, ...]. Python is called once for each, and the last may overrun."""
        numbers = sum(math.prod(x.shape) for x in (*self.batch_spec.values(), *self.noise_spec.values()))
        count = int(np.clip(_NUMBERS_IN_A_BLOCK // (numbers * self.batch_size), 1, _MOST_STEPS_IN_A_BLOCK))
        shape, rows = (count, *places.shape), places % self.batch_size
        weight = np.broadcast_to(np.float32(places < self.batch_size) / np.float32(self.batch_size), shape)

        def read_blocks() -> Iterator[tuple[int, Example]]:
            for first in steps[::count]:
                indices = self.spool.batch_indices(self.seed, first, self.batch_size, count).reshape(count, -1)
                yield first, {key: x.reshape(*shape, *x.shape[2:]) for key, x in self._read_steps(indices[:, rows])}

        in_a_turn = _STEPS_IN_A_TURN if count == _MOST_STEPS_IN_A_BLOCK else 1

        def noise_of(seeds: tf.Tensor) -> dict[str, tf.Tensor]:
            drawn = [draw_noise(self.noise_spec, self.batch_size, seed) for seed in tf.unstack(seeds)]
            return {name: tf.stack([one[name] for one in drawn]) for name in self.noise_spec}

        def dealt(noise: tf.Tensor) -> tf.Tensor:
            whole = np.array_equal(rows.ravel(), np.arange(self.batch_size))  # Then nothing need be copied.
            noise = tf.reshape(noise, (count, *noise.shape[2:]))
            return tf.reshape(noise, (*shape, *noise.shape[2:])) if whole else tf.gather(noise, rows, axis=1)

        def with_noise(first: tf.Tensor, batch: dict[str, tf.Tensor]) -> dict[str, Any]:
            kinds = dict.fromkeys(self.noise_spec, tf.float32)
            seeds = tf.stack([np.full(count, self.seed, np.int64), first + np.arange(count)], axis=1)
            noise = kinds and tf.map_fn(noise_of, tf.reshape(seeds, (-1, in_a_turn, 2)), fn_output_signature=kinds)
            return {"batch": batch, "noise": tf.nest.map_structure(dealt, noise), "weight": tf.constant(weight)}

        batch = {key: tf.TensorSpec((*shape, *spec.shape), spec.dtype) for key, spec in self.batch_spec.items()}
        dataset = tf.data.Dataset.from_generator(read_blocks, output_signature=(tf.TensorSpec((), tf.int64), batch))
        return dataset.map(tf.autograph.experimental.do_not_convert(with_noise), num_parallel_calls=_BLOCKS_AT_ONCE)

    def _read_steps(self, indices: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Yields each key's values [steps, examples, ...]. A stage's `transform` sees one step's examples at a time."""
        by_step = indices.reshape(len(indices), -1)
        if not self.stage.transform:
            return ((key, x.reshape(*by_step.shape, *x.shape[1:])) for key, x in self.read(by_step.ravel()).items())
        batches = [self.read(row) for row in by_step]
        if len(batches) == 1:
            return ((key, values[None]) for key, values in batches[0].items())
        return ((key, np.stack([batch[key] for batch in batches])) for key in batches[0])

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
