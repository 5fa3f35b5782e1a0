"""A tracker's `predict`, which also takes the boxes to start from."""

import argparse
import math
from typing import cast

from objectwise.apps.commands import videos
from objectwise.runner import App, Command, commands
from objectwise.runner.startup import start_tensorflow
from objectwise.runner.tasks.tracking.settings import TrackingConfig


def _box(text: str) -> tuple[float, ...]:
    try:
        box = tuple(map(float, text.split(",")))
    except ValueError:
        box = ()
    if len(box) != 4 or not all(math.isfinite(x) and abs(x) < 1e7 for x in box) or min(box[2:]) <= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not X,Y,W,H in pixels, with a width and a height above 0")
    return box


def _flags(parser: argparse.ArgumentParser) -> None:
    commands.add_predict_flags(parser, exports=False)
    videos.add_line_flag(parser)
    parser.add_argument("--video", action="store_true", dest="is_video", help="a folder of images is one anyway")
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--box",
        type=_box,
        action="append",
        default=[],
        metavar="X,Y,W,H",
        help="in the first frame, from 0; repeatable",
    )
    add(
        "--boxes",
        type=commands.path_flag,
        action=commands.OnlyOnce,
        metavar="FILE",
        help="annotations: each identity starts at its first box",
    )


def _run(app: App, flags: argparse.Namespace) -> None:
    commands.require_paths(flags.input, flags.boxes)
    start_tensorflow()
    from objectwise.data.readers.annotations import Sighting
    from objectwise.models import TrackingModel
    from objectwise.runner import trained
    from objectwise.runner.tasks.tracking import predictions

    loaded, title = trained.load(app, flags.model, flags.overrides), commands.title_of(flags)
    model, config = cast(TrackingModel, loaded.model), cast(TrackingConfig, loaded.config)
    boxes = [Sighting(0, identity, box, 0) for identity, box in enumerate(flags.box, 1)]
    failures = predictions.write(model, flags.input, flags.output, title, config, boxes, flags.boxes)
    commands.end_prediction(flags, failures)


PREDICT = Command(
    "follow boxes through your video, and write the tracks and an overlay", _flags, videos.with_settings(_run)
)
