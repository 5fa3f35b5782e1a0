"""Runs an `App` as an absl program, and turns foreseen errors into short messages."""

import argparse
import contextlib
import io
import logging as python_logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from absl import app as absl_app
from absl import flags as absl_flags
from absl import logging
from absl.flags import argparse_flags

import objectwise
from objectwise.data.errors import UserError, unknown_name
from objectwise.runner import app_help, records, settings_help, train_command
from objectwise.runner.app import App
from objectwise.runner.commands import COMMANDS, reading_overrides
from objectwise.runner.errors import RunError, lack_of_room
from objectwise.runner.tasks.settings import MaskConfig


class Parser(argparse_flags.ArgumentParser):
    """Also takes absl's own flags, such as `--flagfile` and `--verbosity`."""

    def __init__(self, **arguments: object) -> None:
        super().__init__(allow_abbrev=False, **arguments)
        self._more_help: Callable[[], str] = str

    def format_help(self) -> str:
        return super().format_help() + self._more_help()

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


def main(app: App, arguments: Sequence[str] | None = None) -> NoReturn:
    """Runs one command of an app, and exits."""

    def run(flags: argparse.Namespace) -> None:
        if model := getattr(flags, "model", None):  # Before TensorFlow is imported.
            records.check_app(model, records.app_name(model), app.name)
        flags.run(app, flags)

    run_program(lambda argv: parse(app, argv[1:]), run, arguments)


def run_program(
    parse_flags: Callable[[list[str]], argparse.Namespace],
    run: Callable[[argparse.Namespace], None],
    arguments: Sequence[str] | None,
) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # Paths need not be UTF-8.

    def run_with_plain_logs(flags: argparse.Namespace) -> None:
        if logging.get_verbosity() < logging.DEBUG:
            logging.get_absl_handler().setFormatter(python_logging.Formatter("%(levelname)s: %(message)s"))
            logging.get_absl_handler().addFilter(_worth_showing)
        with short_errors():  # Inside absl, which would log a crash report.
            run(flags)

    with short_errors():
        argv = [sys.argv[0], *(sys.argv[1:] if arguments is None else arguments)]
        absl_app.run(run_with_plain_logs, argv, flags_parser=parse_flags)


def parse(app: App, arguments: Sequence[str]) -> argparse.Namespace:
    """Returns the flags, with the command's function as `run` and the `--config.FIELD` flags as `overrides`."""
    commands = {"train": train_command.COMMAND} | COMMANDS | dict(app.commands)
    if not arguments:
        print(app_help.describe(app, commands))
        sys.exit()
    epilog = f"`objectwise {app.name}` lists the presets. --config.FIELD=VALUE changes a setting."
    parser = Parser(prog=f"objectwise {app.name}", description=app.summary, epilog=epilog)
    parser.add_argument("--version", action="version", version=f"objectwise {objectwise.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in commands.items():
        subparser = subparsers.add_parser(name, help=command.summary, description=command.summary, epilog=epilog)
        subparser.set_defaults(run=command.run, parser=subparser)
        command.add_flags(subparser)
        if name == "train":
            subparser._more_help = lambda: _settings_help(app, arguments)
    flags, flags.overrides = parser.parse_known_args(list(arguments))
    for argument in flags.overrides:
        if argument.startswith("--") and not argument.startswith(("--config.", "--noconfig.")):
            fields = {f"--config.{field}" for preset in app.presets.values() for field in vars(preset)}
            raise unknown_name("flag", argument.partition("=")[0], {*flags.parser._option_string_actions, *fields})
    if getattr(flags, "export", None):
        if not any(isinstance(preset, MaskConfig) for preset in app.presets.values()):
            raise UserError(f"--export: writes outlines, which {app.name} does not find. Leave it out.")
        flags.overrides.append(f"--config.export={','.join(flags.export)}")
    flags.overrides += reading_overrides(flags)
    return flags


def _settings_help(app: App, arguments: Sequence[str]) -> str:
    """`--help` acts as soon as it is read, so it must look for the other flags itself."""
    finder = Parser(prog=f"objectwise {app.name} train", add_help=False)
    finder.add_argument("--preset")
    finder.add_argument("--data", type=Path)
    found = finder.parse_known_args(list(arguments))[0]
    preset = found.preset or app.preset_for(found.data)
    return f"\n{settings_help.describe(preset, app.preset(preset))}\n"


def _worth_showing(record: python_logging.LogRecord) -> bool:
    """Drops other libraries' chatter. TFDS even warns of its own deprecated calls."""
    if "tensorflow_datasets" in record.pathname:
        return record.levelno >= python_logging.ERROR
    return record.levelno >= python_logging.WARNING or Path(record.pathname).is_relative_to(Path(__file__).parent)


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    def stop(message: object, code: int) -> NoReturn:
        print(f"objectwise: {message}", file=sys.stderr)
        sys.exit(code)

    try:
        try:
            yield
        finally:
            sys.stdout.flush()  # So that a closed pipe is noticed here, and not as Python exits.
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (UserError, absl_flags.Error) as error:
        stop(error, 2)
    except RunError as error:
        stop(error, error.exit_code)
    except KeyboardInterrupt:
        stop("interrupted.", 128 + signal.SIGINT)
    except PermissionError as error:
        stop(f"{error.filename}: {error.strerror}. Check its permissions, or choose another path.", 2)
    except Exception as error:
        if message := lack_of_room(error):
            stop(message, 1)
        raise
