"""Scenes that a model draws layer by layer, with their masks."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from objectwise.data.example import Example, Source
from objectwise.models.core.images import ImageModel
from objectwise.runner.reporting import drawing, predicting, report
from objectwise.runner.reporting.drawn_result import DrawnResult
from objectwise.runner.reporting.output_folder import REPORT, OutputFolder
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.generation._digit_judge import NONE, DigitJudge
from objectwise.runner.tasks.image_inputs import ImageInputs, open_images, run_on_images
from objectwise.runner.tasks.settings import ImageConfig
from objectwise.runner.tracing import run_traced

_JUDGED_SAMPLES, _BATCH_SIZE = 1000, 50
_VISIBLE = 0.1  # The least change of a pixel, from 0 to 1, that shows.
_UNUSED = "Its objects' layers draw nothing. Train with another --seed, or with a lower --config.background_resolution."


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Verdict(DrawnResult):
    """What a discriminator makes of one image.

    Attributes:
        realism: the logit that it is real.
    """

    realism: float

    def to_dict(self) -> dict[str, Any]:
        return {"realism": round(self.realism, 4)}

    def _summary(self) -> str:
        return f"realism {self.realism:.1f}"


class LayeredScenes(ImageInputs[ImageConfig], Task[ImageModel, ImageConfig]):
    """For a model that maps an image to its `realism`, and can `sample` scenes."""

    def review(self, model: ImageModel, examples: Sequence[Example], config: ImageConfig) -> Review:
        scenes = list(drawn(model, _BATCH_SIZE))
        shown = float(np.mean([(abs(_changes(x)) > _VISIBLE).any(axis=(1, 2, 3)) for x in scenes]))
        return Review({"layers_shown": shown}, drawing.sheet(list(map(_tiles, scenes[:10]))), [_UNUSED] * (shown < 0.1))

    def evaluate(self, model: ImageModel, source: Source, config: ImageConfig) -> dict[str, Any]:
        real, with_digits, scenes = [], [], list(drawn(model, _JUDGED_SAMPLES))
        for _, example, outputs in run_on_images(model, enumerate(loaded(source, "images"))):
            real.append(outputs["realism"])
            with_digits += [example] * ("layers" in example)
        made = [
            x["realism"] for *_, x in run_on_images(model, enumerate({"image": _bytes(x["image"])} for x in scenes))
        ]
        scores = {"told_apart": float(np.mean(np.greater.outer(real, made)))}
        if with_digits:
            inks = np.array([_inks(scene) for scene in scenes])
            said = DigitJudge(with_digits, model.image_shape)(np.concatenate(inks)).reshape(inks.shape[:2])
            shares = np.bincount(said[said < NONE], minlength=NONE) / max(int(np.sum(said < NONE)), 1)
            scores |= {"one_digit_each": float((said < NONE).all(axis=1).mean()), "rarest_digit": float(shares.min())}
        return scores | {"examples": len(real)}

    def results(
        self, model: ImageModel, tagged: Iterable[tuple[Tag, Example]], config: ImageConfig
    ) -> Iterator[tuple[Tag, Verdict]]:
        for tag, example, found in run_on_images(model, tagged):
            yield tag, Verdict(realism=float(found["realism"]), _draw=functools.partial(drawing.tile, example["image"]))

    def predict(self, model: ImageModel, path: Paths, output: Path, config: ImageConfig, title: str) -> list[str]:
        source = open_images(path, config)
        with Outputs(output, title, ("results.jsonl",), predicting.input_paths(path)) as outputs:
            for item, result in self.results(model, outputs.readable(source), config):
                outputs.write_row("results.jsonl", {"name": item.name} | result.to_dict())
                if outputs.has_room:
                    caption = f"{item.name}: {result.realism:.1f}"
                    outputs.figures.append(report.Figure(caption, {"": np.asarray(result.plot())}))
            outputs.describe_figures("Your images", "Each has the discriminator's logit that it is real.")
            figures = [report.Figure("", _tiles(scene)) for scene in drawn(model, 8)]
            outputs.sections.append(report.Section("Samples", "`sample` writes more, with their masks.", figures))
        return outputs.failures


def drawn(model: ImageModel, count: int, seed: int = 0) -> Iterator[Example]:
    rng = np.random.RandomState(seed)
    for start in range(0, count, _BATCH_SIZE):
        seeds = rng.randint(2**31 - 1, size=min(_BATCH_SIZE, count - start)).astype(np.int32)
        found = run_traced(model.sample, seeds)
        yield from ({key: x[index] for key, x in found.items()} for index in range(len(seeds)))


def write_samples(model: ImageModel, count: int, seed: int, output: Path, title: str) -> None:
    """Writes a labelled folder. A pixel belongs to the last object that shows in it."""
    with OutputFolder(output, ("images", "masks", REPORT), supersedes="sample") as folder:
        figures = []
        for index, scene in enumerate(drawn(model, count, seed)):
            shows = (scene["masks"] > 0.5) & (abs(_changes(scene)) > _VISIBLE).any(axis=-1)
            mask = Image.fromarray((shows * np.arange(1, len(shows) + 1)[:, None, None]).max(axis=0).astype(np.uint8))
            mask.putpalette(drawing.PALETTE.tobytes())
            folder.write_picture(f"images/{index:06}.png", np.squeeze(_bytes(scene["image"])))
            folder.write_picture(f"masks/{index:06}.png", mask)
            figures += [report.Figure(f"{index:06}", _tiles(scene))] if index < predicting.SHOWN else []
        folder.write_report(title, [report.Section("Samples", "images/ and masks/ hold all.", figures)])


def _bytes(pixels: np.ndarray) -> np.ndarray:
    return np.round(255 * pixels).astype(np.uint8)


def _changes(scene: Example) -> np.ndarray:
    """Returns what each object would add to the background, [K,H,W,C]."""
    return scene["masks"][..., None] * (scene["appearances"] - scene["background"])


def _inks(scene: Example) -> np.ndarray:
    """Returns how far each object takes the background towards white, [K,H,W]."""
    return np.clip(_changes(scene) / np.maximum(1 - scene["background"], _VISIBLE), 0, 1).mean(axis=-1)


def _tiles(scene: Example) -> dict[str, np.ndarray]:
    layers = {f"object {i}": x for i, x in enumerate(scene["masks"][..., None] * scene["appearances"], 1)}
    return {
        name: drawing.tile(x) for name, x in ({key: scene[key] for key in ("image", "background")} | layers).items()
    }
