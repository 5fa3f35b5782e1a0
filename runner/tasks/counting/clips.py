"""Counts and tracks the objects in video, or only models its frames."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data import resizing
from objectwise.data.example import Example
from objectwise.data.readers import cctv, video
from objectwise.data.readers.annotations import Sighting
from objectwise.models.core.canvas import CanvasModel
from objectwise.runner.reporting import overlays, predicting, report, tracks_output
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.reporting.predicting import Paths
from objectwise.runner.reporting.results import ObjectsResult, Result
from objectwise.runner.tasks import familiarity
from objectwise.runner.tasks.counting import _found
from objectwise.runner.tasks.counting.clip_inputs import ClipInputs
from objectwise.runner.tasks.counting.settings import ClipConfig
from objectwise.runner.tasks.counting.task import CanvasTask, Explained, tiles
from objectwise.runner.tasks.density.results import DensityResult
from objectwise.runner.tasks.video_inputs import open_videos
from objectwise.runner.tracing import run_traced


class Step(NamedTuple):
    frame: np.ndarray  # As the model saw it.
    outputs: Example
    model: CanvasModel


def advance(model: CanvasModel, frames: np.ndarray, before: Example | None) -> Example:
    """Returns the outputs for a batch of frames [B,H,W,C], given those for the frames before, if there were any."""
    return run_traced(model.step, frames, before["state"]) if before else run_traced(model.start, frames)


def _frames(one: video.Video) -> Iterator[np.ndarray]:
    return (frame["image"] for frame in one.frames())


def _prepared(frames: Iterable[np.ndarray], config: ClipConfig) -> Iterator[np.ndarray]:
    """Yields whole frames as the model was trained to see them."""
    if config.frame_width:
        return cctv.foregrounds(cctv.small_frames(frames, config.frame_width))
    return (resizing.fit(frame, (config.image_height, config.image_width, config.channels)) for frame in frames)


def follow(model: CanvasModel, one: video.Video, config: ClipConfig) -> Iterator[Step]:
    """Yields a step for each frame. Where its weights allow, the model sees a whole scene rather than a crop."""
    return _steps(model, _frames(one), config)


def _steps(model: CanvasModel, frames: Iterable[np.ndarray], config: ClipConfig) -> Iterator[Step]:
    outputs = None
    for frame in _prepared(frames, config):
        if not outputs:
            model = model.for_scene(frame.shape, config.scene_objects)
        frame = resizing.fit(frame, model.image_shape)
        outputs = advance(model, frame[None], outputs)
        yield Step(frame, {key: value[0] for key, value in outputs.items()}, model)


def _density(step: Step) -> DensityResult:
    return DensityResult(
        log_likelihood=float(step.outputs["log_likelihood"]),
        inferred={"latent": predicting.rounded(step.outputs["latent"])},
        outputs=step.outputs,
        warnings=familiarity.warnings(step.model, step.frame),
        _draw=lambda: np.vstack([overlays.resized(x, None) for x in (step.frame, step.outputs["reconstruction"])]),
    )


def _objects(steps: Iterable[Step], frames: Iterable[np.ndarray]) -> Iterator[ObjectsResult]:
    return (_found.as_result(x.model, frame, x.frame, x.outputs) for x, frame in zip(steps, frames, strict=True))


class ClipDensity(ClipInputs, CanvasTask[ClipConfig]):
    """For a `CanvasModel` with `start` and `step`."""

    def run(self, model: CanvasModel, pixels: np.ndarray) -> Example:
        found: list[Example] = []
        for frames in pixels.swapaxes(0, 1):
            found.append(advance(model, frames, found[-1] if found else None))
        return {key: np.stack([x[key] for x in found], axis=1) for key in found[0] if key != "state"}

    def columns(self, results: Sequence[Explained]) -> list[dict[str, np.ndarray]]:
        def column(index: int) -> dict[str, np.ndarray]:
            each = (tiles(x.pixels[index], {key: y[index] for key, y in x.outputs.items()}) for x in shown)
            return {f"{name} {row}": tile for row, pair in enumerate(each) for name, tile in pair.items()}

        shown = sorted(results, key=lambda result: -int(result.pixels[0].sum()))[:3]
        return [column(index) for index in range(min(len(result.pixels) for result in shown))]

    def track(
        self, model: CanvasModel, frames: Iterable[np.ndarray], config: ClipConfig, boxes: Sequence[Sighting] = ()
    ) -> Iterator[Result]:
        return map(_density, _steps(model, frames, config))

    def predict(self, model: CanvasModel, path: Paths, output: Path, config: ClipConfig, title: str) -> list[str]:
        videos = open_videos(path, config)
        with Outputs(output, title, ("results.jsonl",), predicting.input_paths(path)) as outputs:
            for one in videos:
                shown = predicting.FrameSample(8)
                results = outputs.until_broken(self.track(model, _frames(one), config), one.name)
                for index, result in enumerate(outputs.doubting(one.name, results)):
                    outputs.write_row("results.jsonl", {"video": one.name, "frame": index} | result.to_dict())
                    if shown.wants(index):
                        shown.pictures[index] = np.asarray(result.plot(overlays.PAGE_SIDE))
                if shown.pictures and outputs.has_room:
                    outputs.figures.append(
                        report.Figure(one.name, {f"frame {i}": x for i, x in shown.pictures.items()})
                    )
            outputs.describe_figures("Videos", "Frames above their reconstructions. results.jsonl holds all.")
        return outputs.failures


class ClipCounting(ClipDensity):
    """For such a model that also returns `presence`, `boxes` and `identities`."""

    def track(
        self, model: CanvasModel, frames: Iterable[np.ndarray], config: ClipConfig, boxes: Sequence[Sighting] = ()
    ) -> Iterator[ObjectsResult]:
        for_model, for_results = itertools.tee(frames)
        return _objects(_steps(model, for_model, config), for_results)

    def predict(self, model: CanvasModel, path: Paths, output: Path, config: ClipConfig, title: str) -> list[str]:
        # A file is decoded twice, so that frames need not wait in memory while the background is estimated.
        videos = [(one, _objects(follow(model, one, config), _frames(one))) for one in open_videos(path, config)]
        return tracks_output.write(videos, predicting.input_paths(path), output, title)
