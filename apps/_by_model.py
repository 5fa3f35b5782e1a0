"""`objectwise predict`, `evaluate` and `export` without an app's name, which the model knows."""

import argparse
from collections.abc import Sequence

from objectwise.api import _apps
from objectwise.runner import cli
from objectwise.runner.commands import COMMANDS

COMMAND_NAMES = ("predict", "evaluate", "export")
FOR_PHOTOS, FOR_BOXES = "affinity_photos", "pursuit_general"


def main(command: str, arguments: Sequence[str]) -> None:
    cli.run_program(lambda argv: _parse(command, argv[1:]), lambda flags: flags.run(flags.app, flags), arguments)


def _parse(command: str, arguments: list[str]) -> argparse.Namespace:
    finder = cli.Parser(prog=f"objectwise {command}", add_help=False)
    finder.add_argument("--model", *["--run_dir"] * (command == "export"))
    finder.add_argument("--box", "--boxes", action="append")
    finder.add_argument("-h", "--help", action="store_true")
    found = finder.parse_known_args(arguments)[0]
    if found.model is None:
        if found.help or command != "predict":
            _shared_parser(command).parse_args(arguments)  # Exits, with the help or with the missing flag.
        found.model = FOR_BOXES if found.box else FOR_PHOTOS
        arguments = [f"--model={found.model}", *arguments]
    app = _apps.of_model(found.model)
    flags = cli.parse(app, [command, *arguments])
    flags.app = app
    return flags


def _shared_parser(command: str) -> cli.Parser:
    defaults = f"Without --model it takes {FOR_PHOTOS}, or {FOR_BOXES} with --box=X,Y,W,H or --boxes=FILE. "
    epilog = f"{defaults * (command == 'predict')}With --model, --help also shows the flags of that model's app."
    parser = cli.Parser(prog=f"objectwise {command}", description=COMMANDS[command].summary, epilog=epilog)
    COMMANDS[command].add_flags(parser)
    return parser
