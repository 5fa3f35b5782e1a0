"""The next frames of a video."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from skimage import metrics

from objectwise.data import resizing
from objectwise.data.errors import UserError
from objectwise.data.example import Example, Item, Source
from objectwise.data.readers import sources
from objectwise.data.readers.video import Video
from objectwise.models import Model
from objectwise.runner.reporting import drawing, overlays, predicting, report
from objectwise.runner.reporting.drawn_result import DrawnResult
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.tasks.base import Review, Tag, Task, loaded
from objectwise.runner.tasks.forecasting.settings import NextFramesConfig
from objectwise.runner.tasks.image_inputs import fitted_to
from objectwise.runner.tasks.video_inputs import open_videos
from objectwise.runner.tracing import run_traced

_ROUNDING_ERROR = 1 / 12  # Of 8-bit pixels, squared. It keeps the PSNR of an exact copy finite.
_MOST_CROPS = 16  # Of one clip.
_SSIM_WINDOW = 7


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Continuation(DrawnResult):
    """What follows the end of one video.

    Attributes:
        next_frames: uint8 [T,H,W,C], at the model's size.
    """

    next_frames: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        return {"next_frames": self.next_frames.tolist()}

    def _summary(self) -> str:
        return f"{len(self.next_frames)} frames"


class NextFrames(Task[Model, NextFramesConfig]):
    """For a model that maps `frames` to `next_frames`."""

    input_keys: tuple[str, ...] = ("frames",)
    takes_clips = True

    def open(self, path: Path, training: bool, config: NextFramesConfig) -> Source:
        length = config.given_frames + (config.trained_future if training else config.future_frames)
        videos = open_videos(path, config)
        used = [config.frames_used(one.length() or sum(1 for _ in one.frames()), training) for one in videos]
        count = sum(max(len(frames) - length + 1, 0) for frames in used)
        if not count:
            raise UserError(
                f"{path}: no video has {length} frames to use. Give longer ones, or fewer --config.given_frames."
            )
        spacing = -(-count // config.clips) if training else length
        crops = min(max(config.clips // count, 1), _MOST_CROPS)

        def items() -> Iterator[Item]:
            for one, frames in zip(videos, used, strict=True):
                for first, clip in _clips(one, frames, length, spacing):
                    example = {"frames": clip, "crops": np.array(crops)}
                    yield Item(f"{one.name}, from frame {first}", f"{one.stem}/{first:06}", example.copy)

        return items

    def adapt(self, config: NextFramesConfig, source: Source) -> NextFramesConfig:
        return fitted_to(config, sources.from_examples(lambda: ({"image": x.load()["frames"][0]} for x in source())))

    def input_shape(self, config: NextFramesConfig) -> tuple[int, ...]:
        return config.given_frames + config.trained_future, config.image_height, config.image_width, config.channels

    def model_inputs(self, example: Example, config: NextFramesConfig) -> Example:
        return {"frames": _fitted(example["frames"], self.input_shape(config)[0], config)}

    def training_inputs(self, source: Source, config: NextFramesConfig) -> Iterator[Example]:
        rng = np.random.RandomState(0)
        for example in loaded(source, "clips"):
            clip = self.model_inputs(example, config)["frames"]
            for _ in range(int(example.get("crops", 1)) if config.crop_size else 1):
                yield {"frames": _crop(clip, config.crop_size, rng) if config.crop_size else clip}

    def review(self, model: Model, examples: Sequence[Example], config: NextFramesConfig) -> Review:
        clips = [x["frames"][: config.given_frames + config.future_frames] for x in examples[:32]]
        rows = []
        for clip in clips[:2]:
            given, future = clip[: config.given_frames], clip[config.given_frames :]
            drawn = [*given, *_next_frames(model, given)[: len(future)]]
            tiles = [{"true": drawing.tile(a), "drawn": drawing.tile(b)} for a, b in zip(clip, drawn, strict=True)]
            rows.append(drawing.sheet(tiles[config.given_frames - 2 :]))
        return Review(_scores(model, clips, config.given_frames), np.vstack(rows), [])

    def evaluate(self, model: Model, source: Source, config: NextFramesConfig) -> dict[str, Any]:
        length, counter = config.given_frames + config.future_frames, itertools.count()
        clips = (_fitted(x["frames"], length, config) for x, _ in zip(loaded(source, "clips"), counter, strict=False))
        return _scores(model, clips, config.given_frames) | {"examples": next(counter)}

    def results(
        self, model: Model, tagged: Iterable[tuple[Tag, Example]], config: NextFramesConfig
    ) -> Iterator[tuple[Tag, Continuation]]:
        for tag, example in tagged:
            last = collections.deque(example["frames"], config.given_frames)
            if len(last) < config.given_frames:
                raise UserError(f"{tag}: has fewer than the {config.given_frames} frames that it needs.")
            drawn = _next_frames(model, _fitted(list(last), config.given_frames, config))
            tiles = [{"": drawing.tile(frame)} for frame in drawn]
            yield tag, Continuation(next_frames=drawn, _draw=functools.partial(drawing.sheet, tiles))

    def predict(self, model: Model, path: Paths, output: Path, config: NextFramesConfig, title: str) -> list[str]:
        videos = open_videos(path, config)
        with Outputs(output, title, ("next_frames",), predicting.input_paths(path)) as outputs:
            for one in videos:
                last = collections.deque(outputs.until_broken(one.frames(), one.name), config.given_frames)
                if len(last) < config.given_frames:
                    outputs.failures.append(
                        f"{one.name}: has fewer than the {config.given_frames} frames that it needs."
                    )
                    continue
                given = _fitted([x["image"] for x in last], config.given_frames, config)
                pictures = {"the last frame": given[-1]}
                for number, frame in enumerate(_next_frames(model, given), 1):
                    outputs.files.write_picture(f"next_frames/{one.stem}/{number:03}.png", np.squeeze(frame))
                    pictures[f"{number} on"] = frame
                if outputs.has_room:
                    large = {name: overlays.resized(x, overlays.TILE_SIDE) for name, x in pictures.items()}
                    outputs.figures.append(report.Figure(one.name, large))
            outputs.describe_figures("Next frames", "What follows the end of each video, at the model's size.")
        return outputs.failures


def _clips(one: Video, frames: range, length: int, spacing: int) -> Iterator[tuple[int, np.ndarray]]:
    recent: collections.deque[np.ndarray] = collections.deque(maxlen=length)
    for index, frame in enumerate(itertools.islice(one.frames(), frames.start, frames.stop), 1 - length):
        recent.append(frame["image"])
        if index >= 0 and index % spacing == 0:
            colour = max(x.shape for x in recent)
            yield frames.start + index, np.stack([resizing.fit(x, colour) for x in recent])


def _fitted(frames: Any, length: int, config: NextFramesConfig) -> np.ndarray:
    if len(frames) < length:
        raise UserError(f"The data's clips have {len(frames)} frames, but the given and future ones make {length}.")
    shape = (config.image_height, config.image_width, config.channels)
    return np.stack([resizing.fit(frame, shape) for frame in frames[:length]])


def _crop(clip: np.ndarray, side: int, rng: np.random.RandomState) -> np.ndarray:
    """It is more often where something moves, and is mirrored half the time."""
    change = np.square(clip[-1].astype(float) - clip[len(clip) // 2]).mean(axis=-1)
    chances = change.ravel() + 0.2 * change.mean() + 1e-6
    middle = np.unravel_index(rng.choice(len(chances), p=chances / chances.sum()), change.shape)
    top, left = np.clip(np.subtract(middle, side // 2), 0, np.maximum(np.subtract(change.shape, side), 0))
    return clip[:, top : top + side, left : left + side][:, :, :: rng.choice((1, -1))]


def _next_frames(model: Model, given: np.ndarray) -> np.ndarray:
    return np.round(255 * run_traced(model, given[None])["next_frames"][0]).astype(np.uint8)


def _scores(model: Model, clips: Iterable[np.ndarray], given: int) -> dict[str, float]:
    """Returns the means for the first and the last frame ahead, and the same for a copy of the last given frame."""
    found = collections.defaultdict(list)
    for clip in clips:
        drawn, truths = _next_frames(model, clip[:given]), clip[given:]
        for ahead in dict.fromkeys((1, min(len(drawn), len(truths)))):
            for prefix, frame in (("", drawn[ahead - 1]), ("copy_", clip[given - 1])):
                truth = truths[ahead - 1]
                error = metrics.mean_squared_error(truth, frame) + _ROUNDING_ERROR
                found[f"{prefix}psnr_{ahead}"].append(10 * np.log10(255**2 / error))
                if min(truth.shape[:2]) >= _SSIM_WINDOW:
                    found[f"{prefix}ssim_{ahead}"].append(metrics.structural_similarity(truth, frame, channel_axis=-1))
    return {key: float(np.mean(values)) for key, values in found.items()}
