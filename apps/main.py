"""The `objectwise` command."""

import sys

import objectwise
from objectwise.apps import _by_model, affinity, all_apps, compare, demo
from objectwise.apps._listing import overview
from objectwise.data.errors import unknown_name
from objectwise.runner import cli, startup

_PROGRAMS = {"demo": demo.main, "compare": compare.main}


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    startup.take_over_process()
    with cli.short_errors():
        if name in ("-h", "--help", "help"):
            print(overview())
        elif name == "--version":
            print(f"objectwise {objectwise.__version__}")
        elif name in _PROGRAMS:
            _PROGRAMS[name](arguments)
        elif name == "search":
            cli.main(affinity.APP, [name, *arguments])
        elif name in _by_model.COMMAND_NAMES:
            _by_model.main(name, arguments)
        elif name in (apps := all_apps()):
            cli.main(apps[name], arguments)
        else:
            raise unknown_name("app", name, [*_PROGRAMS, "search", *_by_model.COMMAND_NAMES, *apps])


if __name__ == "__main__":
    main()
