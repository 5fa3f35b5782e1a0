"""Writes the API reference, `docs/reference/`, from the docstrings. `make reference` runs it."""

import dataclasses
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from objectwise.apps import all_apps
from objectwise.runner.settings_help import settings_of

FOLDER = Path(__file__).parent / "reference"
# Each page has the names in one package's `__all__`.
PACKAGES = {
    "python.md": "objectwise.api",
    "layers.md": "objectwise.layers",
    "models.md": "objectwise.models",
    "metrics.md": "objectwise.metrics",
    "estimators.md": "objectwise.estimators",
    "exported.md": "objectwise.exported",
}
_NOTICE = "<!-- `make reference` writes this file from the docstrings. Edit those instead. -->"
_SECTION = re.compile(r"^([A-Z][a-z]+(?: [a-z]+)?):\n((?:    .*\n?|\n(?=    ))+)", re.MULTILINE)
_LISTS = ("Args", "Attributes", "Call arguments")
_LINE_LENGTH = 110


def pages() -> dict[str, str]:
    """Returns the text of each file."""
    blocks = {file: _package_page(package) for file, package in PACKAGES.items()}
    blocks |= {"settings.md": _settings_page(), "README.md": _index_page()}
    return {file: "\n\n".join([_NOTICE, *filter(None, page)]) + "\n" for file, page in blocks.items()}


def _index_page() -> Iterator[str]:
    yield "# API reference"
    yield "In shapes, B is the batch, T the frames, K the slots, H, W and C an image's axes, and D a vector's length."
    rows = [f"- [`{name}`]({file}): {_summary(importlib.import_module(name))}" for file, name in PACKAGES.items()]
    yield "\n".join([*rows, "- [Settings](settings.md): What `--config.FIELD` can change in each app."])


def _package_page(package: str) -> Iterator[str]:
    module = importlib.import_module(package)
    public = {name: getattr(module, name) for name in module.__all__}
    yield f"# {package}"
    yield _markdown(module.__doc__)
    rows = [f"| [`{name}`](#{name.lower()}) | {_summary(thing)} |" for name, thing in public.items()]
    yield "\n".join(["| name | summary |", "|---|---|", *rows])
    for name, thing in public.items():
        yield f"## {name}"
        yield _signature(name, thing)
        if inspect.isclass(thing):
            yield from _class_entry(thing, {value: key for key, value in public.items()})
        else:
            yield _markdown(thing.__doc__)


def _class_entry(cls: type, public_names: dict[Any, str]) -> Iterator[str]:
    """What a class has from a base with no entry of its own is told as the class's."""
    bases = [base for base in cls.__mro__[1:] if base.__module__.startswith("objectwise.")]
    listed = [base for base in bases if base in public_names]
    unlisted = [base for base in bases if not any(issubclass(other, base) for other in listed)]
    yield _markdown(cls.__doc__)
    for base in unlisted:
        for heading, body in _SECTION.findall(inspect.cleandoc(base.__doc__ or "")):
            if heading in _LISTS:
                yield _section(heading, body).replace(heading, f"Inherited {heading.lower()}", 1)
    if listed:
        links = [f"[`{public_names[base]}`](#{public_names[base].lower()})" for base in listed]
        yield f"It inherits from {', '.join(links)}."
    members = {name: member for owner in reversed([cls, *unlisted]) for name, member in vars(owner).items()}
    for name, member in members.items():
        is_public = name == "__call__" or not name.startswith("_")
        if is_public and (inspect.isfunction(member) or isinstance(member, property)) and member.__doc__:
            yield f"### {public_names[cls]}.{name}".replace("__call__", r"\_\_call\_\_")
            yield "" if isinstance(member, property) else _signature(name, member)
            yield _markdown(member.__doc__)


def _settings_page() -> Iterator[str]:
    of_app = {}
    for name, app in sorted(all_apps().items()):
        settings = (setting for preset in app.presets.values() for setting in settings_of(preset))
        of_app[name] = list(dict.fromkeys(f"- `{setting.name}`: {setting.meaning}" for setting in settings))
    shared = [row for row in next(iter(of_app.values())) if all(row in rows for rows in of_app.values())]
    yield "# Settings"
    yield "`--config.FIELD=VALUE` changes a setting. `objectwise APP train --help` shows a preset's, with their values."
    yield "## Every app"
    yield "\n".join(shared)
    for name, rows in of_app.items():
        yield f"## {name}"
        yield "\n".join(row for row in rows if row not in shared)


def _signature(name: str, thing: Any) -> str:
    """Leaves out the annotations, whose text names inner modules and differs between versions of Python."""
    if dataclasses.is_dataclass(thing):
        fields = [f"`{field.name}`" for field in dataclasses.fields(thing) if not field.name.startswith("_")]
        return f"Fields: {', '.join(fields)}."
    is_tuple = inspect.isclass(thing) and issubclass(thing, tuple)
    function = thing.__init__ if inspect.isclass(thing) and not is_tuple else thing
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([x.replace(annotation=x.empty) for x in parameters if x.name != "self"])
    line = textwrap.fill(f"{name}{plain}", _LINE_LENGTH, subsequent_indent="    ", break_on_hyphens=False)
    return f"```python\n{line}\n```"


def _summary(thing: Any) -> str:
    first_paragraph = inspect.cleandoc(thing.__doc__ or "").split("\n\n")[0]
    return " ".join(first_paragraph.split()).replace("|", r"\|")


def _markdown(docstring: str | None) -> str:
    """Converts the sections of a docstring in Google's style."""
    return _SECTION.sub(lambda found: _section(*found.groups()) + "\n", inspect.cleandoc(docstring or "")).strip()


def _section(heading: str, body: str) -> str:
    body = textwrap.dedent(body).strip()
    if heading in _LISTS:
        body = re.sub(r"\n +", " ", body)
        body = re.sub(r"^([^:\n]+):", r"- `\1`:", body, flags=re.MULTILINE)
    elif body.startswith(">>>"):
        body = f"```pycon\n{body}\n```"
    return f"**{heading}**\n\n{body}"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, text in pages().items():
        (FOLDER / file).write_text(text, encoding="utf-8")
