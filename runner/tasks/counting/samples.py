"""Draws scenes from a model's prior, from nothing or after the first frames of a video."""

import itertools
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from objectwise.data.errors import UserError
from objectwise.data.example import Example
from objectwise.models.core.canvas import CanvasModel
from objectwise.runner.reporting import predicting, report
from objectwise.runner.reporting.output_folder import REPORT, OutputFolder
from objectwise.runner.tasks.counting import clips
from objectwise.runner.tasks.counting.settings import CanvasConfig, ClipConfig
from objectwise.runner.tasks.counting.task import tiles
from objectwise.runner.tasks.video_inputs import open_videos
from objectwise.runner.tracing import run_traced


class Request(NamedTuple):
    path: Path | None
    given: int
    frames: int
    samples: int
    seed: int


def _scenes(model: CanvasModel, config: CanvasConfig, asked: Request) -> tuple[list[Example], int]:
    """Returns each frame's outputs [samples,...], and how many of them are of given frames."""
    seeds = np.random.default_rng(asked.seed).integers(2**31, size=(asked.frames, asked.samples), dtype=np.int32)
    found: list[Example] = []
    if asked.path:
        one, *others = open_videos(asked.path, config)
        if others:
            raise UserError(f"--input={asked.path}: holds {1 + len(others)} videos. Give one.")
        for step in itertools.islice(clips.follow(model, one, cast(ClipConfig, config)), asked.given):
            model = step.model
            found.append({key: np.stack([x] * asked.samples) for key, x in step.outputs.items()})
    given = len(found)
    for seed in seeds if model.input_key == "frames" else seeds[:1]:
        found.append(run_traced(model.imagine, found[-1]["state"], seed) if found else run_traced(model.sample, seed))
    return found, given


def write(model: CanvasModel, config: CanvasConfig, asked: Request, output: Path, title: str) -> None:
    if asked.path and model.input_key != "frames":
        raise UserError("--input: a model of still images has nothing to continue. Leave it out.")
    with OutputFolder(output, ("samples.npz", REPORT), predicting.input_paths(asked.path)) as folder:
        _write_scenes(*_scenes(model, config, asked), asked, folder, title)


def _write_scenes(found: list[Example], given: int, asked: Request, output: OutputFolder, title: str) -> None:
    arrays: dict[str, Any] = {key: np.stack([x[key] for x in found], axis=1) for key in found[-1] if key != "state"}
    with output.writing("samples.npz") as new, new.path.open("wb") as file:
        np.savez_compressed(file, **arrays)

    def tile(sample: int, frame: int) -> np.ndarray:
        outputs = {key: x[sample, frame] for key, x in arrays.items()}
        return tiles(np.round(255 * outputs["reconstruction"]).astype(np.uint8), outputs)["image"]

    shown = range(min(len(found), predicting.SHOWN))
    figures = [
        report.Figure(f"Sample {sample}", {f"{'seen' if t < given else 'frame'} {t}": tile(sample, t) for t in shown})
        for sample in range(min(asked.samples, predicting.SHOWN))
    ]
    text = "samples.npz holds every output, by sample and then frame."
    output.write_report(title, [report.Section("Samples", text, figures)])
