"""Compares Slot Attention's search for the number of slots with trying every number on all pixels."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags

from objectwise.apps import slot_attention
from objectwise.data import resizing
from objectwise.data.generators import generated
from objectwise.data.readers import images
from objectwise.runner.startup import start_tensorflow

from . import measure

_MODEL = flags.DEFINE_string("model", "slot_attention_multi_dsprites", "A shipped model, a run folder or an export.")
_IMAGE = flags.DEFINE_string("image", None, "A file to split, in place of Multi-dSprites' test scenes.")
_EXAMPLES = flags.DEFINE_integer("examples", 200, "Scenes to score.", lower_bound=1)
_FLOOR = flags.DEFINE_float("floor", 3.0, "How many times as fast the search must be.")
_TOLERANCE = 0.005  # Of FG-ARI.


def _run(function: Callable[[Any], Any], pixels: np.ndarray) -> tuple[float, dict[str, np.ndarray]]:
    """Returns the median milliseconds of processor time for one image, and the outputs for all."""
    function(pixels[:1])
    times, found = [], []
    for image in pixels:
        began = time.process_time()
        found.append(function(image[None]))
        times.append(time.process_time() - began)
    return 1000 * float(np.median(times)), {key: np.concatenate([one[key] for one in found]) for key in found[0]}


def main(_: list[str]) -> None:
    start_tensorflow()
    import tensorflow as tf

    from objectwise import metrics
    from objectwise.models.core.base import graph_function
    from objectwise.models.segmentation.base import with_segmentation
    from objectwise.runner import trained

    model: Any = trained.load(slot_attention.APP, _MODEL.value).model
    if _IMAGE.value:
        pixels, labels = np.stack([resizing.fit(images.read_image(Path(_IMAGE.value)), model.image_shape)] * 3), None
    else:
        scenes = list(itertools.islice(generated.generate("multi_dsprites", "test"), _EXAMPLES.value))
        pixels, labels = (np.stack([scene[key] for scene in scenes]) for key in ("image", "label"))
    ways = {
        "every number": lambda image: with_segmentation(model.best_run(model.infer, model.checked_pixels(image))),
        "search": model.call,
    }
    signature, times, scores = [tf.TensorSpec((None, *model.image_shape), tf.uint8)], [], []
    score_name = "FG-ARI against every number" if labels is None else "FG-ARI"
    measure.print_heading("inference", "ms", "times as fast", score_name, "slots used", "log-likelihood")
    for name, way in ways.items():
        milliseconds, found = _run(graph_function(way, input_signature=signature), pixels)
        labels = found["segmentation"] if labels is None else labels
        times.append(milliseconds)
        scores.append(np.mean(metrics.adjusted_rand_index(labels, found["segmentation"], foreground=True)))
        used, log_likelihood = found["slots"].any(axis=-1).sum(axis=1).mean(), found["log_likelihood"].mean()
        speed = f"{milliseconds:.0f}", f"{times[0] / milliseconds:.1f}"
        measure.print_row(name, *speed, f"{scores[-1]:.4f}", f"{used:.2f}", f"{log_likelihood:.0f}")
    if times[0] < _FLOOR.value * times[1]:
        raise SystemExit(f"The search is less than {_FLOOR.value} times as fast.")
    if not _IMAGE.value and scores[1] < scores[0] - _TOLERANCE:
        raise SystemExit(f"The search loses more than {_TOLERANCE} of FG-ARI.")


if __name__ == "__main__":
    app.run(main)
