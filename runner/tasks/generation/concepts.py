"""Draws named concepts, and describes pictures by them."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging
from sklearn.metrics import pairwise_distances_argmin

from objectwise.data.errors import UserError, unknown_name
from objectwise.data.example import Example, Source
from objectwise.data.readers import classes
from objectwise.models.core.images import ImageModel
from objectwise.runner.reporting import drawing, overlays, predicting, report
from objectwise.runner.reporting.drawn_result import DrawnResult
from objectwise.runner.reporting.output_folder import REPORT, OutputFolder
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths, rounded
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.generation import _lessons
from objectwise.runner.tasks.generation.settings import ConceptConfig
from objectwise.runner.tasks.image_inputs import ImageInputs, open_images, run_on_images
from objectwise.runner.tracing import run_traced

_JUDGED_SAMPLES, _MOST_CONCEPTS = 300, 20


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Description(DrawnResult):
    """What a model says of one picture.

    Attributes:
        names: the probability that each name is said of it, from the likeliest.
        latent: its visual factors.
    """

    names: dict[str, float]
    latent: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        return {"names": self.names, "latent": rounded(self.latent)}

    def _summary(self) -> str:
        return ", ".join(f"{name} {chance:.2f}" for name, chance in itertools.islice(self.names.items(), 4))


class Concepts(ImageInputs[ConceptConfig], Task[ImageModel, ConceptConfig]):
    """For a model that maps an image to `names`, and has `operators`, `concept`, `recombined` and `draw`."""

    learns_from_labels = True

    def open(self, path: Path, training: bool, config: ConceptConfig) -> Source:
        source = super().open(path, training, config)
        classes.names_in(source)  # Refuses a name that could not be stored.
        return classes.with_folders(source)

    def adapt(self, config: ConceptConfig, source: Source) -> ConceptConfig:
        labels = {_names_of(item.load()) for item in source()}
        names = config.names.split(",") if config.names else sorted(set().union(*labels))
        for label in labels:
            _symbol(label, names)  # Refuses a name that the model of --init_from lacks.
        if not any(labels):
            raise UserError("No picture has a name. Put a few in subfolders such as red+square/ and blue+heart/.")
        pairs = sorted({"+".join(pair) for label in labels for pair in itertools.combinations(sorted(label), 2)})
        noted = config.replaced(names=",".join(names), num_names=len(names), seen_pairs=",".join(pairs))
        return super().adapt(noted, source)

    def training_inputs(self, source: Source, config: ConceptConfig) -> Iterator[Example]:
        return _lessons.lessons(*self._read(loaded(source, "images"), config))

    def review(self, model: ImageModel, examples: Sequence[Example], config: ConceptConfig) -> Review:
        names = config.names.split(",")
        columns = [imagined(model, name, names, count=4) for name in names[:: -(-len(names) // 16)]]
        picture = drawing.sheet([{str(i): overlays.resized(x, 64) for i, x in enumerate(own)} for own in columns])
        return Review(_described(model, *self._read(examples, config)), picture, [])

    def evaluate(self, model: ImageModel, source: Source, config: ConceptConfig) -> dict[str, Any]:
        images, symbols = self._read(loaded(source, "images"), config)
        labelled = symbols.any(axis=1)
        scores = _described(model, images, symbols)
        if labelled.any():
            scores |= _drawing_scores(model, np.stack(images)[labelled], symbols[labelled], config)
        return scores | {"examples": len(images), "labelled_examples": int(labelled.sum())}

    def results(
        self, model: ImageModel, tagged: Iterable[tuple[Tag, Example]], config: ConceptConfig
    ) -> Iterator[tuple[Tag, Description]]:
        for tag, example, outputs in run_on_images(model, tagged):
            chances = sorted(zip(config.names.split(","), rounded(outputs["names"]), strict=True), key=lambda x: -x[1])
            draw = functools.partial(_beside, self.model_inputs(example, config)["image"], outputs["reconstruction"])
            yield tag, Description(names=dict(chances), latent=outputs["latent"], _draw=draw)

    def predict(self, model: ImageModel, path: Paths, output: Path, config: ConceptConfig, title: str) -> list[str]:
        source = open_images(path, config)
        with Outputs(output, title, ("results.jsonl",), predicting.input_paths(path)) as outputs:
            for item, result in self.results(model, outputs.readable(source), config):
                outputs.write_row("results.jsonl", {"name": item.name} | result.to_dict())
                if outputs.has_room:
                    caption = f"{item.name}: {', '.join(itertools.islice(result.names, 4))}"
                    outputs.figures.append(report.Figure(caption, {"and as it is redrawn": np.asarray(result.plot())}))
            outputs.describe_figures("Descriptions", "The likeliest names of each picture. results.jsonl holds all.")
        return outputs.failures

    def _read(self, examples: Iterable[Example], config: ConceptConfig) -> tuple[list[np.ndarray], np.ndarray]:
        names, images, symbols, unknown = config.names.split(","), [], [], set[str]()
        for example in examples:
            images.append(self.model_inputs(example, config)["image"])
            symbols.append(np.isin(names, list(own := _names_of(example))))
            unknown |= own.difference(names)
        if unknown:
            logging.warning("The model does not have these names, which are left out: %s.", ", ".join(sorted(unknown)))
        return images, np.array(symbols)


def imagined(model: ImageModel, text: str, names: Sequence[str], count: int, seed: int = 0) -> np.ndarray:
    """Returns uint8 pictures of a concept such as `red+square IGNORE red AND blue`, which is read from the left."""
    parts = re.split(f" +({'|'.join(model.operators)}) +", text.strip())
    symbols = np.array([_symbol(map(str.strip, part.split("+")), names) for part in parts[::2]], np.float32)
    concept, *others = zip(*(np.asarray(x)[:, None] for x in model.concept(symbols)), strict=True)
    for operator, other in zip(parts[1::2], others, strict=True):
        concept = model.recombined(concept, other, [model.operators.index(operator)])
    seeds = np.random.RandomState(seed).randint(2**31 - 1, size=count).astype(np.int32)
    drawn = run_traced(model.draw, *(np.repeat(x, count, axis=0) for x in concept), seeds)["image"]
    return np.round(255 * drawn).astype(np.uint8)


def write_imagined(pictures: Sequence[tuple[str, np.ndarray]], output: Path, title: str) -> None:
    with OutputFolder(output, ("samples", REPORT), supersedes="imagine") as folder:
        figures = []
        for number, (text, images) in enumerate(pictures, 1):
            for index, image in enumerate(images):
                folder.write_picture(f"samples/{number}/{index:03}.png", np.squeeze(image))
            shown = {f"{i:03}": drawing.tile(x) for i, x in enumerate(images[: predicting.SHOWN])}
            figures.append(report.Figure(f"samples/{number}: {text}", shown))
        folder.write_report(title, [report.Section("Concepts", "", figures)])


def _names_of(example: Example) -> frozenset[str]:
    return frozenset(filter(None, str(example.get("folder", "")).split("+")))


def _symbol(own: Iterable[str], names: Sequence[str]) -> np.ndarray:
    own = sorted(own)
    for name in own:
        if name not in names:
            raise unknown_name("name", name, names)
    return np.isin(names, own)


def _beside(*pictures: np.ndarray) -> np.ndarray:
    return np.hstack([drawing.tile(x) for x in pictures])


def _described(model: ImageModel, images: list[np.ndarray], symbols: np.ndarray) -> dict[str, float]:
    """Of a picture with k names, it takes the model's likeliest k."""
    named = ((symbol, {"image": image}) for image, symbol in zip(images, symbols, strict=True) if symbol.any())
    right = [own[np.argsort(-found["names"])[: own.sum()]].mean() for own, _, found in run_on_images(model, named)]
    return {"naming_accuracy": float(np.mean(right))} if right else {}


def _drawing_scores(
    model: ImageModel, images: np.ndarray, symbols: np.ndarray, config: ConceptConfig
) -> dict[str, Any]:
    """Draws the pairs of names that training never saw together, or else single names.

    A sample is taken to have the names of the nearest real picture.
    """
    names, seen = config.names.split(","), set(config.seen_pairs.split(","))
    pairs = {pair for symbol in symbols for pair in itertools.combinations(sorted(np.array(names)[symbol]), 2)}
    unseen = sorted(pair for pair in pairs if "+".join(pair) not in seen)
    concepts = (unseen or [(name,) for name in np.array(names)[symbols.any(axis=0)]])[:_MOST_CONCEPTS]
    real, found, excesses = images.reshape(len(images), -1).astype(float), collections.defaultdict(list), []
    for concept in concepts:
        asked = _symbol(concept, names)
        for key, join in (("accuracy_by_and", " AND "), ("accuracy", "+")):
            drawn = imagined(model, join.join(concept), names, _JUDGED_SAMPLES).reshape(_JUDGED_SAMPLES, -1)
            judged = symbols[pairwise_distances_argmin(drawn.astype(float), real)]
            found[key].append(judged[:, asked].all(axis=1).mean())
        free = symbols[symbols[:, asked].all(axis=1)].any(axis=0) & ~asked
        excesses += (judged.mean(axis=0)[free] / symbols.mean(axis=0)[free]).tolist()
    scores = {key: float(np.mean(values)) for key, values in found.items()}
    return scores | {"largest_excess": max(excesses, default=1.0), "unseen_pairs": len(unseen)}
