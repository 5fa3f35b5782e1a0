"""The flags of a model that finds and follows all objects of a video. Each is short for a setting."""

import argparse
from collections.abc import Callable

from objectwise.runner import App, Command, commands

_SETTINGS = ("video", "line", "detections", "camera", "mask")


def add_line_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--line", action=commands.OnlyOnce, metavar="X,Y,X,Y", help="count the tracks that cross it")


def _add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--video", action="store_true", help="take a folder of images as one video's frames")
    add("--detections", type=commands.path_flag, metavar="FILE", help="track these boxes, in MOTChallenge's format")


def add_predict_flags(parser: argparse.ArgumentParser) -> None:
    commands.add_predict_flags(parser)
    _add_flags(parser)
    add_line_flag(parser)


def _add_evaluate_flags(parser: argparse.ArgumentParser) -> None:
    commands.COMMANDS["evaluate"].add_flags(parser)
    _add_flags(parser)


def with_settings(run: Callable[[App, argparse.Namespace], None]) -> Callable[[App, argparse.Namespace], None]:
    def with_flags_as_settings(app: App, flags: argparse.Namespace) -> None:
        commands.require_paths(*(getattr(flags, name, None) for name in ("detections", "camera", "mask")))
        given = {name: value for name in _SETTINGS if (value := getattr(flags, name, None))}
        flags.overrides = [*flags.overrides, *(f"--config.{name}={value}" for name, value in given.items())]
        run(app, flags)

    return with_flags_as_settings


def with_camera_flag(command: Command) -> Command:
    def add_flags(parser: argparse.ArgumentParser) -> None:
        command.add_flags(parser)
        meaning = "the camera.npz that an earlier video of this camera left, so that nothing is learned anew"
        parser.add_argument("--camera", type=commands.path_flag, metavar="FILE", help=meaning)

    return Command(command.summary, add_flags, command.run)


_PREDICT, _EVALUATE = commands.COMMANDS["predict"], commands.COMMANDS["evaluate"]
COMMANDS = {
    "predict": Command(_PREDICT.summary, add_predict_flags, with_settings(_PREDICT.run)),
    "evaluate": Command(_EVALUATE.summary, _add_evaluate_flags, with_settings(_EVALUATE.run)),
}
