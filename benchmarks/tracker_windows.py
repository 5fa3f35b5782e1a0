"""`trackers --windows`: scores and times trackers beside their baselines, on windows that start from the truth."""

import dataclasses
import functools
import time
from collections.abc import Sequence

import numpy as np

from objectwise.apps import all_apps

from . import measure, real_data

_FROM = {"PETS09-S2L1": 0.7, "TUD-Stadtmitte": 0.7, "Crossing": 0.7, "KITTI-17": 0.0}
_MODELS = ("hart_pedestrians", "hart_generic", "mohart_pedestrians")
_KEYS = ("iou", "blackout_iou", "iou_1_ahead", "iou_2_ahead", "iou_3_ahead")


def held(frames: Sequence[np.ndarray], truth: np.ndarray) -> np.ndarray:
    return truth[:1].repeat(len(frames), axis=0)


def constant_velocity(frames: Sequence[np.ndarray], truth: np.ndarray) -> np.ndarray:
    """It is also told the second true box."""
    moves = (truth[1, :, :2] + truth[1, :, 2:] / 2 - truth[0, :, :2] - truth[0, :, 2:] / 2) * (truth[1, :, 2:] > 0)
    return truth[0] + np.arange(len(frames))[:, None, None] * np.pad(moves, [(0, 0), (0, 2)])


def csrt(frames: Sequence[np.ndarray], truth: np.ndarray) -> np.ndarray:
    """Through black frames, it goes on at the velocity of its last three."""
    import cv2

    boxes, pictures = held(frames, truth), [np.ascontiguousarray(frame[..., ::-1]) for frame in frames]
    for path in boxes.swapaxes(0, 1):
        tracker = cv2.TrackerCSRT.create()
        tracker.init(pictures[0], path[0].round().astype(int).tolist())
        for index, picture in enumerate(pictures[1:], 1):
            found, box = tracker.update(picture) if (lit := picture[::16, ::16].any()) else (False, None)
            back = max(index - 4, 0)
            velocity = (path[index - 1] - path[back]) * (1, 1, 0, 0) / max(index - 1 - back, 1)
            path[index] = box if found else path[index - 1] + velocity * (not lit)
    return boxes


def print_table(names: Sequence[str]) -> None:
    from objectwise import exported
    from objectwise.runner.tasks.tracking import inputs, scores, task

    trackers = {"held": held, "constant_velocity": constant_velocity, "csrt": csrt}
    load = functools.cache(lambda name: task.tracker(exported.load(name)))
    measure.print_heading("sequence", "tracker", *_KEYS, "boxes a second")
    for sequence, start in _FROM.items():
        config = dataclasses.replace(all_apps()["hart"].presets["generic"], test_from=start)  # type: ignore[call-arg]
        clips = [x.load() for x in inputs.scored_windows(real_data.folder() / "tracking" / sequence, config)()]  # type: ignore[arg-type]
        for name in names or (*trackers, *_MODELS):
            tracker = trackers.get(name) or load(name)
            found, began = scores.score(tracker, clips), time.process_time()
            count = tracker(list(clips[0]["frames"]), clips[0]["boxes"])[1:, :, 0].size
            speed = count / max(time.process_time() - began, 1e-9)
            measure.print_row(sequence, name, *(f"{found[key]:.3f}" for key in _KEYS), f"{speed:.0f}")
