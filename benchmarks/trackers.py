"""Scores and times the shipped trackers beside OpenCV's CSRT, through whole videos: `trackers [NAME ...]`.

It needs `pip install '.[benchmark]'`, and the sequences that `OBJECTWISE_TEST_DATA` names.
"""

import dataclasses
import functools
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from absl import app, flags, logging

from objectwise.runner.startup import start_tensorflow
from objectwise.runner.tasks.tracking.settings import TrackingConfig

from . import measure, real_data, tracker_windows

if TYPE_CHECKING:
    from objectwise.data.readers.annotations import Sighting
    from objectwise.runner.reporting.tracks_output import Tracked

_WINDOWS = flags.DEFINE_bool("windows", False, "Score windows of 30 frames, each from its true boxes.")
_SETS = flags.DEFINE_list(
    "sets", "objects/test,objects/hard_test,tracking/KITTI-17,tracking/PETS09-S2L1", "Folders of the real data."
)
_KEYS = ("iou", "success_auc", "mota", "idf1", "confident_when_lost", "confident_on_target")
_Item = TypeVar("_Item")


def csrt(frames: Iterable[np.ndarray], truth: Sequence["Sighting"]) -> Iterator["Tracked"]:
    """It gives no box where it reports failure, and a track ends after as many of those in a row as ours."""
    import cv2

    from objectwise.runner.reporting.tracks_output import Tracked

    firsts, trackers, last_found = {x.identity: x for x in reversed(truth)}, dict[int, Any](), dict[int, int]()
    for index, frame in enumerate(frames):
        picture = np.ascontiguousarray(frame[..., ::-1])
        updates = {identity: tracker.update(picture) for identity, tracker in trackers.items()}
        boxes = {identity: box for identity, (found, box) in updates.items() if found}
        for one in (one for one in firsts.values() if one.frame == index):
            trackers[one.identity], boxes[one.identity] = cv2.TrackerCSRT.create(), one.box
            trackers[one.identity].init(picture, np.round(one.box).astype(int).tolist())
        last_found |= dict.fromkeys(boxes, index)
        trackers = {key: x for key, x in trackers.items() if index - last_found[key] < TrackingConfig.lost_frames}
        yield Tracked(frame, list(boxes), np.reshape(list(boxes.values()), (-1, 4)), np.ones(len(boxes)))


@dataclasses.dataclass
class _Clock:
    seconds: float = 0.0

    def timed(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """Counts the processor time that making the items takes."""
        began = time.process_time()
        for item in items:
            self.seconds += time.process_time() - began
            yield item
            began = time.process_time()


def _print_whole_videos(names: Sequence[str]) -> None:
    from objectwise.api import app_lookup
    from objectwise.runner import trained
    from objectwise.runner.tasks.tracking import following, task
    from objectwise.runner.tasks.tracking.video_scores import VideoScores

    trackers: dict[str, Any] = {"csrt": csrt}
    config = TrackingConfig()
    for name in set(names) - trackers.keys():
        model, own, _ = trained.load(app_lookup.of_model(name), name)
        trackers[name] = functools.partial(following.tracks, model, config=cast(TrackingConfig, own))
    measure.print_heading("videos", "tracker", *_KEYS, "boxes a second")
    for folder in _SETS.value:
        videos = task.Tracking().open(real_data.folder() / folder, training=False, config=config)
        stretches = [item.load()["stretch"].item() for item in videos()]
        for name in names:
            next(trackers[name](stretches[0].frames(), stretches[0].truth))  # Traces the model.
            scores, decoding, tracking, boxes = VideoScores(), _Clock(), _Clock(), 0
            for stretch in stretches:
                tracked = tracking.timed(trackers[name](decoding.timed(stretch.frames()), stretch.truth))
                kept = [now._replace(frame=None) for now in tracked]
                scores.add(kept, stretch.truth, stretch.set_aside)
                boxes += sum(len(now.identities) for now in kept)
            found, speed = scores.result(), boxes / (tracking.seconds - decoding.seconds)
            measure.print_row(folder, name, *(f"{found.get(key, np.nan):.3f}" for key in _KEYS), f"{speed:.0f}")


def main(argv: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    start_tensorflow()
    if _WINDOWS.value:
        tracker_windows.print_table(argv[1:])
    else:
        _print_whole_videos(
            argv[1:]
            or ("csrt", "pursuit_recognizing", "pursuit_general", "hart_generic_paper_small", "mohart_pedestrians")
        )


if __name__ == "__main__":
    app.run(main)
