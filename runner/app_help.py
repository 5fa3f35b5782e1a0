"""What `objectwise APP` alone prints: the app's presets with their kinds and shipped models, and its commands."""

import textwrap
from collections.abc import Mapping, Sequence

from objectwise import exported
from objectwise.runner.app import VIDEO_GENERAL, App, Command, Kind

_WIDTH = 80


def describe(app: App, commands: Mapping[str, Command]) -> str:
    shipped = exported.names()
    presets = [("preset", "kind", "data", "shipped model")]
    for name in app.listed_presets():
        model = f"{app.name}_{name}"
        presets.append(
            (name, app.kind(name) or "", app.presets[name].dataset or "your --data", model if model in shipped else "")
        )
    shown = set(map(app.kind, app.listed_presets()))
    paragraphs = [
        textwrap.fill(app.summary, _WIDTH),
        _table(presets),
        _table([(f"{kind}:", kind.meaning) for kind in Kind if kind in shown]),
        _table(_defaults(app)),
        _table([(name, command.summary) for name, command in commands.items()]),
        f"`objectwise {app.name} COMMAND --help` explains flags and settings.",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _defaults(app: App) -> list[tuple[str, str]]:
    rows = [("default preset:", app.default_preset(own_data=False))]
    rows.append(("with --data:", app.default_preset(own_data=True)))
    if VIDEO_GENERAL in app.presets:
        rows.append(("with video as --data:", VIDEO_GENERAL))
    return [(case, f"{name} ({app.kind(name)}, retired)" if name in app.retired else name) for case, name in rows]


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
