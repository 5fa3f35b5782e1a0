"""Counts the FLOP of each app's first `_paper` preset, and what a GPU would take: `paper_costs [APP ...]`.

It counts the products and convolutions of one forward pass, and takes a training step for three of those. A preset
with stages counts as its last. One that needs the user's data gets that of the app's default preset.
"""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
from absl import app

from benchmarks import measure
from objectwise.apps import all_apps
from objectwise.runner import App, Config
from objectwise.runner.startup import start_tensorflow

_GPU_RATE = 1e13  # FLOP a second, sustained.
_EXAMPLES, _FRAMES = 2, 8


def _flop(kind: str, shapes: list[list[int]], attributes: dict[str, Any], output: int) -> int:
    if kind == "MatMul":
        return 2 * output * shapes[0][-2 if attributes["transpose_a"] else -1]
    if kind.startswith("BatchMatMul"):
        return 2 * output * shapes[0][-2 if attributes["adj_x"] else -1]
    if kind in ("Conv2D", "Conv"):
        return 2 * output * math.prod(shapes[1][:-1])
    if kind == "Conv2DBackpropInput":
        return 2 * math.prod(shapes[2]) * math.prod(shapes[1][:-1])
    if kind == "DepthwiseConv2dNative":
        return 2 * output * math.prod(shapes[1][:2])
    if kind == "Einsum":
        return 2 * math.isqrt(math.prod(map(math.prod, shapes)) * output)  # Each index is in two of the three.
    return 0


def _forward_flop(owner: App, config: Config) -> float:
    """Of one example."""
    import tensorflow as tf
    from tensorflow.python.framework import op_callbacks  # Eager ops show how often a loop runs, as no graph does.

    from objectwise.models.core.noise import draw_noise
    from objectwise.runner import datasets, trained

    task, stage = owner.task_for(config), config.stages()[-1]
    mnist_dir = Path(measure.MNIST_DIR.value) if measure.MNIST_DIR.value else None
    whole = datasets.held_out_source(task, config, "validation", mnist_dir)
    items = list(itertools.islice(whole(), 20))
    config = task.adapt(config, lambda: iter(items))
    examples = list(itertools.islice(task.training_inputs(lambda: iter(items), config), _EXAMPLES))
    batch = {key: np.stack([x[key] for x in examples]) for key in examples[0]}
    batch = stage.transform(batch) if stage.transform else batch
    model, counts = trained.build_model(owner, config), []
    noise = draw_noise(model.noise_spec({key: x.shape[1:] for key, x in batch.items()}), _EXAMPLES, [0, 0])

    def note(kind: Any, inputs: Any, attributes: Any, outputs: Any, *_: Any, **__: Any) -> None:
        kind = tf.compat.as_str(kind)
        if "Conv" in kind or "MatMul" in kind or kind == "Einsum":
            named = dict(zip(attributes[::2], attributes[1::2], strict=True))
            counts.append(_flop(kind, [list(np.shape(x)) for x in inputs], named, math.prod(outputs[0].shape)))

    tf.config.run_functions_eagerly(True)
    op_callbacks.add_op_callback(note)
    model.objective({key: tf.constant(x) for key, x in batch.items()}, noise, tf.constant(config.steps, tf.int64))
    op_callbacks.remove_op_callback(note)
    return sum(counts) / _EXAMPLES


def main(argv: list[str]) -> None:
    start_tensorflow()
    measure.print_heading("app", "preset", "FLOP", "hours at 10 TFLOP/s")
    for owner in (x for name, x in all_apps().items() if name in argv[1:] or not argv[1:]):
        if name := next((name for name in owner.presets if name.endswith("_paper")), None):
            config, stand_in = owner.preset(name), owner.preset(owner.default_preset(own_data=False)).dataset
            frames = vars(config).get("train_frames", 0)
            shorter = {"train_frames": _FRAMES} if frames > _FRAMES and not config.dataset else {}
            one = _forward_flop(owner, config.replaced(dataset=config.dataset or stand_in or "tetrominoes", **shorter))
            total = 3 * one * (frames / _FRAMES if shorter else 1) * config.batch_size * config.steps
            measure.print_row(owner.name, name, f"{total:.0e}", f"{total / _GPU_RATE / 3600:.2g}")


if __name__ == "__main__":
    app.run(main)
