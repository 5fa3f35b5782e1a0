"""Two experiments of Greff's thesis on RC: its loss against its score (4.4.4), and unfamiliar objects (4.4.6)."""

import itertools
import string
from typing import Any

import numpy as np
from absl import app, flags
from PIL import Image, ImageDraw, ImageFont
from scipy import stats

from objectwise.apps import rc
from objectwise.data.example import Example
from objectwise.data.generators import generated, scenes
from objectwise.runner.startup import start_tensorflow

from . import measure

_PRESET = flags.DEFINE_enum("preset", "bars", ["bars", "corners", "shapes"], "Of the autoencoders that are trained.")
_RUNS = flags.DEFINE_integer("runs", 12, "Autoencoders, each with its own seed and learning rate.", lower_bound=3)
_SCENES, _STEPS = 200, 400
_LOG_RATES = (-4, -1.5)


def _ami(model: Any, examples: list[Example]) -> float:
    from objectwise.runner.tasks.segmentation.task import assess

    return assess(model, examples).scores["ami"]


def _loss_against_score() -> None:
    import keras

    config = rc.APP.presets[_PRESET.value].replaced(restarts=1)
    objects = np.stack(
        [x["image"] for x in itertools.islice(generated.generate(config.dataset, "single_objects"), 5000)]
    )
    examples = list(itertools.islice(generated.generate(config.dataset, "validation"), _SCENES))
    measure.print_heading("learning rate", "denoising loss", "AMI")
    rows = []
    for seed, rate in enumerate(np.logspace(*_LOG_RATES, _RUNS.value)):
        keras.utils.set_random_seed(seed)
        model = config.make_model(seed=seed)
        model.compile(keras.optimizers.Adam(rate), jit_compile=False)
        model.fit(
            objects[np.random.default_rng(seed).integers(len(objects), size=_STEPS * config.batch_size)],
            batch_size=config.batch_size,
            verbose=0,
        )
        rows.append((model.evaluate(objects, verbose=0), _ami(model, examples)))
        measure.print_row(f"{rate:.1e}", *(f"{x:.3f}" for x in rows[-1]))
    print(f"\nSpearman's correlation of loss and AMI: {stats.spearmanr(rows).statistic:.2f}\n")


def _three_letters(rng: np.random.Generator) -> Example:
    """Capitals of a digit's height, in the font that comes with Pillow."""
    letters = []
    for index in rng.integers(len(string.ascii_uppercase), size=3):
        canvas = Image.new("L", (48, 48))
        ImageDraw.Draw(canvas).text((4, 4), string.ascii_uppercase[index], 255, ImageFont.load_default(27))
        picture = np.asarray(canvas.crop(canvas.getbbox())) > 127
        top, left = rng.integers(49 - np.array(picture.shape))
        letters.append(scenes.Placed(picture, index, top, left))
    return scenes.compose(48, letters)


def _unfamiliar_objects() -> None:
    from objectwise import exported, metrics
    from objectwise.metrics import baselines

    rng = np.random.default_rng(0)
    examples = [_three_letters(rng) for _ in range(_SCENES)]
    print(f"rc_three_digits on letters: AMI {_ami(exported.load('rc_three_digits', restarts=1), examples):.3f}")
    components = [baselines.connected_components(x["image"]) for x in examples]
    scores = metrics.adjusted_mutual_information(np.stack([x["label"] for x in examples]), np.stack(components))
    print(f"Connected components: AMI {np.mean(scores):.3f}")


def main(_: list[str]) -> None:
    start_tensorflow()
    _loss_against_score()
    _unfamiliar_objects()


if __name__ == "__main__":
    app.run(main)
