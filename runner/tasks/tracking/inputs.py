"""The reading half of tracking: which frames train, which are scored, and the clips that they become."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from absl import logging

from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.generators import wanderers
from objectwise.data.readers import sequences, sources, track_clips
from objectwise.data.readers.annotations import SetAside, Sighting
from objectwise.data.readers.sequences import Annotated
from objectwise.runner.tasks.base import Inputs
from objectwise.runner.tasks.tracking.settings import TrackingConfig

_CLIPS_A_FRAME = 20  # More would mostly repeat each other.


class TrainingClips:
    """A source that also knows the `names` of its videos."""

    def __init__(self, path: Path, config: TrackingConfig) -> None:
        self.config, self.videos = config, []
        for one in sequences.find(path, reading=config.reading):
            if one.name in config.held_out.split(",") or self.stop(one) < config.train_frames:
                logging.info("%s is held out or too short, so it is not trained on.", one.name)
            else:
                self.videos.append(one)
        if not self.videos:
            raise UserError(
                f"{path}: no video that is not held out has {config.train_frames} frames to train on. "
                "Lower --config.train_frames, or raise --config.train_share."
            )
        self.names = [_tag(one) for one in self.videos]

    def stop(self, one: Annotated) -> int:
        return int(self.config.train_share * one.length)

    def _examples(self) -> Iterator[Example]:
        config, rng = self.config, np.random.default_rng(self.config.data_seed)
        cut = track_clips.Cut(config.train_frames, config.crop_size, config.num_objects)
        total = min(config.clips, _CLIPS_A_FRAME * sum(map(self.stop, self.videos)))
        weights = [
            math.sqrt(self.stop(one)) for one in self.videos
        ]  # So that one long video does not drown the others.
        for one, weight in zip(self.videos, weights, strict=True):
            count = math.ceil(total * (1 - config.generated_share) * weight / sum(weights))
            yield from track_clips.augmented(one, self.stop(one), cut, count, rng)
        yield from (wanderers.clip(rng, cut) for _ in range(int(total * config.generated_share)))

    def __call__(self) -> Iterator[Item]:
        return sources.from_examples(self._examples)()


def _tag(one: Annotated) -> str:
    return f"{one.name.replace(',', ' ')}:{one.length}"


def _scored_range(one: Annotated, config: TrackingConfig) -> tuple[int, int]:
    """By default, it is the part that the model was not trained on."""
    trained_on = _tag(one) in config.trained_on.split(",")
    share = config.train_share % 1 * trained_on if config.test_from < 0 else config.test_from
    start, stop = int(share * one.length), int(config.test_until * one.length)
    if trained_on and not share:
        logging.warning("%s was trained on, so its score flatters the model.", one.name)
    logging.info("Scoring frames %d to %d of %s.", start + 1, stop, one.name)
    return start, stop


@dataclasses.dataclass(frozen=True)
class _Stretch:
    """The scored part of a video, whose `truth` counts frames from its `start`."""

    video: Annotated
    start: int
    truth: Sequence[Sighting]
    set_aside: Sequence[SetAside]

    def frames(self) -> Iterator[np.ndarray]:
        frames = self.video.frames(self.start + self.truth[-1].frame + 1)
        return (frame for frame, _ in itertools.islice(frames, self.start, None))

    def as_example(self) -> Example:
        """A whole video may not fit in memory, so the example holds this object in place of its frames."""
        return {"stretch": np.array(self, object)}


def _scored_videos(path: Path, config: TrackingConfig) -> Source:
    items = []
    for one in sequences.find(path, reading=config.reading):
        start, stop = _scored_range(one, config)
        truth = [x._replace(frame=x.frame - start) for x in one.sightings if start <= x.frame < stop]
        if len(truth) > len({x.identity for x in truth}):
            set_aside = [x._replace(frame=x.frame - start) for x in one.set_aside]
            items.append(Item(one.name, one.name, _Stretch(one, start, truth, set_aside).as_example))
    if not items:
        raise UserError(f"{path}: no object has boxes in two of the scored frames. Lower --config.test_from.")
    return lambda: iter(items)


def scored_windows(path: Path, config: TrackingConfig) -> Source:
    videos = sequences.find(path, reading=config.reading)

    def windows(one: Annotated) -> Iterator[Item]:
        start, stop = _scored_range(one, config)
        for first, window in track_clips.windows(one, config.test_frames, start, stop):
            yield Item(f"{one.name}, from frame {first + 1}", f"{one.name}/{first:06}", window.copy)

    def items() -> Iterator[Item]:
        found = itertools.chain.from_iterable(map(windows, videos))
        if (first := next(found, None)) is None:
            raise UserError(f"{path}: no object has boxes in two frames of a scored window. Lower --config.test_from.")
        yield first
        yield from found

    return items


class TrackingInputs(Inputs[TrackingConfig]):
    input_keys: tuple[str, ...] = ("frames", "boxes")
    learns_from_labels = True
    noted_fields = ("trained_on",)

    def open(self, path: Path, training: bool, config: TrackingConfig) -> Source:
        if training:
            return TrainingClips(path, config)
        return scored_windows(path, config) if config.windows else _scored_videos(path, config)

    def adapt(self, config: TrackingConfig, source: Source) -> TrackingConfig:
        return dataclasses.replace(config, trained_on=",".join(getattr(source, "names", ())))

    def input_shape(self, config: TrackingConfig) -> tuple[int, ...]:
        return config.train_frames, config.crop_size, config.crop_size, 3

    def with_boxes(self, example: Example, config: TrackingConfig) -> Example:
        if "boxes" not in example or example["frames"].shape[-1] != 3:
            raise UserError(f"--config.dataset={config.dataset}: is not colour video with boxes. Choose another.")
        return example

    def model_inputs(self, example: Example, config: TrackingConfig) -> Example:
        if len(self.with_boxes(example, config)["frames"]) < config.train_frames:
            raise UserError(
                f"--config.train_frames={config.train_frames}: the clips have only {len(example['frames'])}."
            )
        clip = {key: example[key][: config.train_frames] for key in self.input_keys}
        return clip | {"boxes": clip["boxes"][:, : config.num_objects]}
