"""Scores and times tracking with no first box: `discovery [videos] [detections] [commands] [associator]`, or all."""

import json
import tempfile
import time

import numpy as np
from absl import app

from . import measure, real_data

_VIDEOS = ("PETS09-S2L1", "TUD-Stadtmitte", "KITTI-17", "MOT16-09", "HeLa-01")
_KEYS = ("mota", "idf1", "hota")


def _print_scores(name: str, *flags: str) -> None:
    done = measure.objectwise("evaluate", f"--data={real_data.folder() / 'tracking' / name}", *flags)
    measure.print_row(name, *(f"{json.loads(done.stdout)[key]:.3f}" for key in _KEYS))


def _videos() -> None:
    measure.print_heading("video", *_KEYS)
    for name in _VIDEOS:
        _print_scores(name)


def _detections() -> None:
    measure.print_heading("detections of", *_KEYS)
    for name in _VIDEOS[:3]:
        _print_scores(name, f"--detections={real_data.folder() / 'detections' / name}.txt")


def _commands() -> None:
    measure.print_heading("predict", "seconds", "peak MB")
    for name in ("PETS09-S2L1/vtest.avi", "TUD-Stadtmitte/img1"):
        with tempfile.TemporaryDirectory() as output:
            began, video = time.perf_counter(), real_data.folder() / "tracking" / name
            done = measure.objectwise("predict", f"--input={video}", "--video", f"--output={output}")
            measure.print_row(name, f"{time.perf_counter() - began:.0f}", f"{done.peak_megabytes:.0f}")


def _associator(objects: int = 500, frames: int = 100) -> None:
    from objectwise.models import Associator

    rng, associator = np.random.default_rng(0), Associator()
    places, steps, looks = (
        rng.uniform(0, 2000, (objects, 2)),
        rng.normal(0, 2, (objects, 2)),
        rng.random((objects, 320)),
    )
    began = time.perf_counter()
    for frame in range(frames):
        boxes = np.column_stack([places + frame * steps + rng.normal(size=places.shape), np.full(places.shape, 30)])
        associator.update(boxes, rng.uniform(0.4, 1, objects), looks)
    print(f"The associator takes {frames / (time.perf_counter() - began):.0f} frames a second of {objects} objects.")


def main(argv: list[str]) -> None:
    parts = {"videos": _videos, "detections": _detections, "commands": _commands, "associator": _associator}
    for name in argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    app.run(main)
