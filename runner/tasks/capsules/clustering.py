"""Sorts images into clusters by which objects are present in them."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from objectwise.data import resizing
from objectwise.data.example import Example, Source
from objectwise.data.readers import classes
from objectwise.metrics import clustering
from objectwise.metrics.classes import matched_count
from objectwise.models.core.images import ImageModel
from objectwise.runner.reporting import drawing, predicting, report
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks import familiarity
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.capsules import pictures
from objectwise.runner.tasks.capsules.results import ClusterResult
from objectwise.runner.tasks.capsules.settings import ClusterConfig
from objectwise.runner.tasks.image_inputs import ImageInputs, open_images, run_on_images

_TAKEN_APART, _MEMBERS = 8, 12


class Clustering(ImageInputs[ClusterConfig], Task[ImageModel, ClusterConfig]):
    """For a model that returns `object_presence` and `object_shares`. A user's classes are their subfolders."""

    def open(self, path: Path, training: bool, config: ClusterConfig) -> Source:
        source = super().open(path, training, config)
        return source if training else classes.with_folders(source)

    def _scores(
        self, model: ImageModel, examples: Iterable[Example], config: ClusterConfig
    ) -> tuple[dict[str, Any], np.ndarray]:
        """Also returns the objects' presence in each example."""
        found = [
            (
                outputs["object_presence"].copy(),
                outputs["object_shares"].sum(axis=-1),
                str(example.get("class", example.get("folder", ""))),
            )
            for _, example, outputs in run_on_images(model, enumerate(examples))
        ]
        vectors, masses, truth = map(np.array, zip(*found, strict=True))
        known = truth != ""
        scores = {"silhouette": clustering.silhouette(vectors, config.num_classes)}
        if (count := len(set(truth[known]))) > 1:
            by_mass = matched_count(truth[known], clustering.k_means(masses[known], count)[0]) / int(known.sum())
            scores = clustering.accuracies(vectors[known], truth[known]) | {"posterior_lin_match": by_mass} | scores
        return scores | {"examples": len(truth), "labelled_examples": int(known.sum())}, vectors

    def review(self, model: ImageModel, examples: Sequence[Example], config: ClusterConfig) -> Review:
        scores, vectors = self._scores(model, examples, config)
        shown = pictures.taken_apart(model, [example["image"] for example in examples[:_TAKEN_APART]])
        warnings = []
        if len(vectors) >= _TAKEN_APART and vectors.std(axis=0).max() < 0.01:
            cure = "Train with another --seed, a lower --config.part_cost or a higher --config.posterior_between."
            warnings.append(f"The objects have collapsed: the same ones are present in every image. {cure}")
        scores = {key: value for key, value in scores.items() if not key.endswith("examples")}
        return Review(scores, drawing.sheet(list(map(pictures.overview, shown))), warnings)

    def evaluate(self, model: ImageModel, source: Source, config: ClusterConfig) -> dict[str, Any]:
        scores, _ = self._scores(model, loaded(source, "images"), config)
        if "lin_match" not in scores:
            logging.warning("There is no accuracy without two classes. Put each class's images in a subfolder.")
        return scores

    def results(
        self, model: ImageModel, tagged: Iterable[tuple[Tag, Example]], config: ClusterConfig
    ) -> Iterator[tuple[Tag, ClusterResult]]:
        """Reads every example before it yields the first."""
        small = (((tag, pixels), {"image": pixels}) for tag, x in tagged for pixels in [_seen(model, x)])
        for (tag, pixels), result in _clustered(model, small, config):
            result._draw = functools.partial(_taken_apart, model, pixels)
            yield tag, result

    def predict(self, model: ImageModel, path: Paths, output: Path, config: ClusterConfig, title: str) -> list[str]:
        source = open_images(path, config)
        with Outputs(output, title, ("clusters.jsonl",), predicting.input_paths(path)) as outputs:
            results = _clustered(model, ((item.name, x) for item, x in outputs.readable(source)), config)
            for name, result in results:
                outputs.write_row("clusters.jsonl", {"image": name} | result.to_dict())
                outputs.doubt(name, result.warnings)
            members: list[list[str]] = [[] for _ in {result.cluster for _, result in results}]
            for name, result in sorted(results, key=lambda pair: pair[1].distance):
                members[result.cluster].append(name)
            outputs.sections = _sections(model, source, members)
        return outputs.failures


def _seen(model: ImageModel, example: Example) -> np.ndarray:
    return resizing.fit(example["image"], model.image_shape)


def _taken_apart(model: ImageModel, pixels: np.ndarray) -> np.ndarray:
    return np.hstack(list(pictures.overview(pictures.taken_apart(model, [pixels])[0]).values()))


def _clustered(
    model: ImageModel, tagged: Iterable[tuple[Tag, Example]], config: ClusterConfig
) -> list[tuple[Tag, ClusterResult]]:
    """The results keep no pixels, so that a large folder fits in memory, and they have no picture yet."""
    found = [
        (tag, outputs["object_presence"].copy(), familiarity.warnings(model, example["image"]))
        for tag, example, outputs in run_on_images(model, tagged)
    ]
    if not found:
        return []
    clusters, distances = clustering.k_means(np.stack([vector for _, vector, _ in found]), config.num_classes)
    return [
        (tag, ClusterResult(cluster=cluster, distance=distance, object_presence=vector, warnings=warnings))
        for (tag, vector, warnings), cluster, distance in zip(found, clusters.tolist(), distances.tolist(), strict=True)
    ]


def _sections(model: ImageModel, source: Source, members: list[list[str]]) -> list[report.Section]:
    """`members` names each cluster's images, from its centre outwards. Those that are shown are read again."""
    if not members:
        return []
    shown = [[names[i] for i in np.unique(np.linspace(0, len(names) - 1, _MEMBERS).astype(int))] for names in members]
    wanted, typical = {name for names in shown for name in names}, [names[0] for names in shown[:_TAKEN_APART]]
    tiles, whole = {}, {}
    for item in itertools.islice((x for x in source() if x.name in wanted), len(wanted)):
        example = item.load()
        tiles[item.name] = pictures.small(example["image"])
        if item.name in typical:
            (whole[item.name],) = pictures.taken_apart(model, [example["image"]])
    clusters = [
        report.Figure(f"cluster {index}: {len(members[index])} images", {name: tiles[name] for name in names})
        for index, names in enumerate(shown)
    ]
    apart = [report.Figure(x, pictures.overview(whole[x]) | pictures.present_parts(whole[x])) for x in typical]
    return [
        report.Section("Clusters", "From the most typical image to the least. clusters.jsonl holds all.", clusters),
        report.Section("Templates", "One for each part.", [report.Figure("", pictures.templates(model))]),
        report.Section("Parts and objects", "The most typical image of each of the largest clusters.", apart),
    ]
