"""Counts and tracks the objects in video, or only models its frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objectwise.data.example import Example
from objectwise.data.readers import cctv, images, sequences, video
from objectwise.models.core.canvas import CanvasModel
from objectwise.runner.reporting import predicting, report, tracks_output
from objectwise.runner.reporting.outputs import Outputs
from objectwise.runner.tasks.counting.clip_inputs import ClipInputs
from objectwise.runner.tasks.counting.settings import ClipConfig
from objectwise.runner.tasks.counting.task import CanvasTask, Explained, tiles
from objectwise.runner.tasks.video_inputs import open_videos
from objectwise.runner.tracing import run_traced


class Step(NamedTuple):
    frame: np.ndarray  # As the model saw it.
    outputs: Example
    model: CanvasModel


def advance(model: CanvasModel, frames: np.ndarray, before: Example | None) -> Example:
    """Returns the outputs for a batch of frames [B,H,W,C], given those for the frames before, if there were any."""
    return run_traced(model.step, frames, before["state"]) if before else run_traced(model.start, frames)


def prepared(one: video.Video, config: ClipConfig) -> Iterator[np.ndarray]:
    """Yields whole frames as the model was trained to see them."""
    if config.frame_width:
        return cctv.foregrounds(cctv.small_frames(sequences.rgb_frames(one), config.frame_width))
    return (images.fit(x["image"], (config.image_height, config.image_width, config.channels)) for x in one.frames())


def follow(model: CanvasModel, one: video.Video, config: ClipConfig) -> Iterator[Step]:
    """Yields a step for each frame. Where its weights allow, the model sees a whole scene rather than a crop."""
    outputs = None
    for frame in prepared(one, config):
        if not outputs:
            model = model.for_scene(frame.shape, config.scene_objects)
        frame = images.fit(frame, model.image_shape)
        outputs = advance(model, frame[None], outputs)
        yield Step(frame, {key: value[0] for key, value in outputs.items()}, model)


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

    def predict(self, model: CanvasModel, path: Path, output: Path, config: ClipConfig, title: str) -> list[str]:
        videos = open_videos(path, config)
        with Outputs(output, title, ("results.jsonl",), predicting.input_paths(path)) as outputs:
            for one in videos:
                shown = predicting.FrameSample(8)
                for index, (frame, found, _) in enumerate(outputs.until_broken(follow(model, one, config), one.name)):
                    row = {"video": one.name, "frame": index, "log_likelihood": float(found["log_likelihood"])}
                    outputs.write_row("results.jsonl", row | {"latent": predicting.rounded(found["latent"])})
                    if shown.wants(index):
                        shown.pictures[index] = np.vstack(list(tiles(frame, found).values()))
                if shown.pictures and outputs.has_room:
                    outputs.figures.append(
                        report.Figure(one.name, {f"frame {i}": x for i, x in shown.pictures.items()})
                    )
            outputs.describe_figures("Videos", "Frames above their reconstructions. results.jsonl holds all.")
        return outputs.failures


class ClipCounting(ClipDensity):
    """For such a model that also returns `presence`, `boxes` and `identities`."""

    def predict(self, model: CanvasModel, path: Path, output: Path, config: ClipConfig, title: str) -> list[str]:
        def tracks(one: video.Video) -> Iterator[tracks_output.Tracked]:
            for (seen, outputs, _), frame in zip(follow(model, one, config), sequences.rgb_frames(one), strict=True):
                there, scales = np.flatnonzero(outputs["presence"]), np.divide(frame.shape[1::-1], seen.shape[1::-1])
                boxes = outputs["boxes"][there] * np.tile(scales, 2)
                yield tracks_output.Tracked(
                    frame, outputs["identities"][there].tolist(), boxes, outputs["presence"][there]
                )

        videos = [(one, tracks(one)) for one in open_videos(path, config)]
        return tracks_output.write(videos, predicting.input_paths(path), output, title)
