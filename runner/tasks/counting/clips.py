"""Counts and tracks the objects in video, or only models its frames."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from objectwise.data import files
from objectwise.data.errors import UserError
from objectwise.data.example import Example
from objectwise.data.readers import cctv, images, sequences, video
from objectwise.runner.reporting import output_folder, predicting, report, tracks_output
from objectwise.runner.tasks.counting.clip_inputs import ClipInputs
from objectwise.runner.tasks.counting.task import CanvasTask, Explained, tiles
from objectwise.runner.tracing import run_traced


class Step(NamedTuple):
    frame: np.ndarray  # As the model saw it.
    outputs: Example
    model: Any


def advance(model: Any, frames: np.ndarray, before: Example | None) -> Example:
    """Returns the outputs for a batch of frames [B,H,W,C], given those for the frames before, if there were any."""
    return run_traced(model.step, frames, before["state"]) if before else run_traced(model.start, frames)


def prepared(one: video.Video, config: Any) -> Iterator[np.ndarray]:
    """Yields whole frames as the model was trained to see them."""
    if config.frame_width:
        return cctv.foregrounds(cctv.small_frames(sequences.rgb_frames(one), config.frame_width))
    return (images.fit(x["image"], (config.image_height, config.image_width, config.channels)) for x in one.frames())


def follow(model: Any, one: video.Video, config: Any) -> Iterator[Step]:
    """Yields a step for each frame. A guided model sees a whole scene rather than a crop."""
    outputs = None
    for frame in prepared(one, config):
        if not outputs and frame.shape != model.image_shape and getattr(model, "guided", False):
            model = _resized(model, frame.shape, config.scene_objects)
        frame = images.fit(frame, model.image_shape)
        outputs = advance(model, frame[None], outputs)
        yield Step(frame, {key: value[0] for key, value in outputs.items()}, model)


def _resized(model: Any, shape: tuple[int, ...], num_objects: int) -> Any:
    larger = type(model).from_config(
        model.get_config() | {"num_objects": num_objects, "estimator": "vimco", "particles": 2}
    )
    larger.build((None, None, *shape))
    weights = {weight.path: weight for weight in model.weights}
    for weight in larger.weights:
        weight.assign(weights[weight.path])
    return larger


class ClipDensity(ClipInputs, CanvasTask):
    """For a `CanvasModel` with `start` and `step`."""

    def run(self, model: Any, pixels: np.ndarray) -> Example:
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

    def predict(self, model: Any, path: Path, output: Path, config: Any, title: str) -> list[str]:
        videos, failures, figures = video.open_videos(path, labels=False), list[str](), list[report.Figure]()
        output_folder.claim(output, ("results.jsonl", "report.html"), predicting.input_paths(path))
        with files.whole_file(output / "results.jsonl") as lines:
            for one in videos:
                shown = predicting.Spread(8)
                try:
                    for index, (frame, outputs, _) in enumerate(follow(model, one, config)):
                        line = {"video": one.name, "frame": index, "log_likelihood": float(outputs["log_likelihood"])}
                        lines.write(
                            json.dumps(line | {"latent": predicting.rounded(outputs["latent"])}).encode() + b"\n"
                        )
                        if shown.wants(index):
                            shown.pictures[index] = np.vstack(list(tiles(frame, outputs).values()))
                except UserError as error:
                    failures.append(str(error))
                if shown.pictures and len(figures) < predicting.SHOWN:
                    figures.append(report.Figure(one.name, {f"frame {i}": x for i, x in shown.pictures.items()}))
        section = report.Section("Videos", "Frames above their reconstructions. results.jsonl holds all.", figures)
        report.write(output / "report.html", title, [section], failures)
        return failures


class ClipCounting(ClipDensity):
    """For a `models.Sqair`."""

    def predict(self, model: Any, path: Path, output: Path, config: Any, title: str) -> list[str]:
        def tracks(one: video.Video) -> Iterator[tracks_output.Tracked]:
            for (seen, outputs, _), frame in zip(follow(model, one, config), sequences.rgb_frames(one), strict=True):
                there, scales = np.flatnonzero(outputs["presence"]), np.divide(frame.shape[1::-1], seen.shape[1::-1])
                boxes = outputs["boxes"][there] * np.tile(scales, 2)
                yield tracks_output.Tracked(
                    frame, outputs["identities"][there].tolist(), boxes, outputs["presence"][there]
                )

        videos = [(one, tracks(one)) for one in video.open_videos(path, labels=False)]
        return tracks_output.write(videos, predicting.input_paths(path), output, title)
