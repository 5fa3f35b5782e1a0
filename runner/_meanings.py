"""Lists a preset's settings for `train --help`. Their meanings are read from the manual, their one source."""

import re
import textwrap
from pathlib import Path

from objectwise.runner.app import App

_DOCS = Path(__file__).parents[1] / "docs"
_WIDTH = 100


def meanings(app_name: str) -> list[tuple[list[str], str]]:
    """Returns the fields and the meaning in each row of settings: the app's own first, and then the shared ones."""
    own = _DOCS / "models" / f"{app_name}.md"
    linked = re.findall(r"\]\(([\w./]+)#(?:settings|training)\)", _read(own))
    rows = []
    for page in (own, *(own.parent / link for link in linked), _DOCS / "commands.md"):
        for table in re.findall(r"^\| field \|.*\n.*\n((?:\|.*\n?)+)", _read(page), re.MULTILINE):
            for line in table.splitlines():
                fields, *_, meaning = re.split(r"(?<!\\)\|", line.strip("| "))
                plain = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", meaning).replace("`", "").strip()
                rows.append((re.findall(r"`(\w+)`", fields), plain))
    return rows


def describe(app: App, preset: str) -> str:
    left = dict(vars(app.preset(preset)))
    lines = [f"Settings of the preset {preset}. Change one with --config.FIELD=VALUE, or see another's with --preset."]
    if "max_pixels" in left:
        lines += ["Sizes are in pixels of the resized image, not of your files. Training prints what it resizes to."]
    for fields, meaning in meanings(app.name):
        if values := [f"{field}={left.pop(field)}" for field in fields if field in left]:
            lines += [*_wrapped("  ".join(values), 2), *_wrapped(meaning, 6)]
    return "\n".join([*lines, *_wrapped("  ".join(f"{field}={value}" for field, value in left.items()), 2)])


def _read(page: Path) -> str:
    """A user's own app has no page."""
    return page.read_text(encoding="utf-8") if page.is_file() else ""


def _wrapped(text: str, indent: int) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=" " * indent, subsequent_indent=" " * indent)
