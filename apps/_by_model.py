"""The four commands without an app's name, which the model knows, or the run that `train` resumes."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from objectwise.api import app_lookup
from objectwise.apps import all_apps
from objectwise.data.errors import UserError
from objectwise.runner import cli
from objectwise.runner.commands import COMMANDS

_NAMING_FLAGS = {
    "predict": ["--model"],
    "evaluate": ["--model"],
    "export": ["--model", "--run_dir"],
    "train": ["--run_dir"],
}
COMMAND_NAMES = tuple(_NAMING_FLAGS)
FOR_PHOTOS, FOR_BOXES = "affinity_photos", "pursuit_general"


def main(command: str, arguments: Sequence[str]) -> None:
    cli.run_program(lambda argv: _parse(command, argv[1:]), lambda flags: flags.run(flags.app, flags), arguments)


def _parse(command: str, arguments: list[str]) -> argparse.Namespace:
    finder = cli.Parser(prog=f"objectwise {command}", add_help=False)
    finder.add_argument(*_NAMING_FLAGS[command], dest="model", type=os.path.expanduser)
    finder.add_argument("--box", "--boxes", action="append")
    finder.add_argument("-h", "--help", action="store_true")
    found = finder.parse_known_args(arguments)[0]
    if command == "train" and not (found.model and Path(found.model, "run.json").exists()):
        raise UserError(f"A new run needs an app: `objectwise APP train`. Choose from: {', '.join(all_apps())}.")
    if found.model is None:
        if found.help or command != "predict":
            _shared_parser(command).parse_args(arguments)  # Exits, with the help or with the missing flag.
        found.model = FOR_BOXES if found.box else FOR_PHOTOS
        arguments = [f"--model={found.model}", *arguments]
    app = app_lookup.of_model(found.model)
    flags = cli.parse(app, [command, *arguments])
    flags.app = app
    return flags


def _shared_parser(command: str) -> cli.Parser:
    defaults = f"Without --model it takes {FOR_PHOTOS}, or {FOR_BOXES} with --box=X,Y,W,H or --boxes=FILE. "
    epilog = f"{defaults * (command == 'predict')}With --model, --help also shows the flags of that model's app."
    parser = cli.Parser(prog=f"objectwise {command}", description=COMMANDS[command].summary, epilog=epilog)
    COMMANDS[command].add_flags(parser)
    return parser
