"""The `objectwise` command."""

import sys
import textwrap

from objectwise import exported
from objectwise.apps import _by_model, all_apps, compare, demo
from objectwise.data.errors import unknown_name
from objectwise.runner import App, Kind, cli

_PROGRAMS = {"demo": demo.main, "compare": compare.main}
_USAGE = """\
Objectwise splits images and video into objects, and learns to without labels.

  objectwise demo         [--output=DIR]
  objectwise APP train    --run_dir=DIR [--preset=NAME] [--data=PATH] [--config.FIELD=VALUE]
  objectwise APP evaluate --model=MODEL [--data=PATH] [--examples=N]
  objectwise APP export   --run_dir=DIR --output=DIR
  objectwise APP predict  --model=MODEL --input=PATH --output=DIR
  objectwise compare      --models=MODEL,MODEL [--data=PATH] [--output=DIR]

MODEL is a shipped model's name, a run folder or an export. Each command takes --help."""


def _names_by_label(app: App) -> dict[str, list[str]]:
    presets, shipped = {}, {}
    for kind, names in app.presets_by_kind().items():
        suffix = f" ({kind})" if kind else ""
        presets[f"presets{suffix}"] = names
        shipped[f"shipped{suffix}"] = [name for preset in names if (name := f"{app.name}_{preset}") in exported.names()]
    return presets | shipped | {"more commands": list(app.commands)}


def overview() -> str:
    lines = [_USAGE, "", "Each preset has a kind:", *(f"  {kind:<10} {kind.meaning}" for kind in Kind)]
    for app in all_apps().values():
        lines += ["", f"{app.name}: {app.summary}"]
        for label, names in _names_by_label(app).items():
            heading = f"  {label}: "
            lines += textwrap.wrap(", ".join(names), 100, initial_indent=heading, subsequent_indent=" " * len(heading))
    return "\n".join(lines)


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    apps = all_apps()
    if name in ("-h", "--help", "help"):
        print(overview())
    elif name in _PROGRAMS:
        _PROGRAMS[name](arguments)
    elif name in _by_model.COMMAND_NAMES:
        _by_model.main(name, arguments)
    elif name in apps:
        cli.main(apps[name], arguments)
    else:
        print(
            f"objectwise: {unknown_name('app', name, [*_PROGRAMS, *_by_model.COMMAND_NAMES, *apps])}", file=sys.stderr
        )
        sys.exit(2)


if __name__ == "__main__":
    main()
