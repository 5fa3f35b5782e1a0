"""Writes the API reference, `docs/reference/`, from the docstrings. `make reference` runs it."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from objectwise.apps import all_apps
from objectwise.runner.settings_help import settings_of

FOLDER = Path(__file__).parent / "reference"
# Each page has the names in one package's `__all__`, and then those that the manual shows or that its functions return.
PAGES = {
    "python.md": (
        "objectwise.api",
        "objectwise.runner.tasks.segmentation.results.SegmentationResult",
        "objectwise.runner.reporting.results.ObjectsResult",
        "objectwise.runner.reporting.found_object.FoundObject",
        "objectwise.runner.tasks.segmentation.results.ClassResult",
        "objectwise.runner.tasks.capsules.results.ClusterResult",
        "objectwise.runner.tasks.capsules.results.GroupsResult",
        "objectwise.runner.tasks.density.results.DensityResult",
    ),
    "layers.md": ("objectwise.layers", "objectwise.layers.dorsal.Dorsal"),
    "models.md": ("objectwise.models",),
    "metrics.md": ("objectwise.metrics", "objectwise.metrics.latents.disentanglement"),
    "estimators.md": ("objectwise.estimators",),
    "exported.md": ("objectwise.exported",),
}
# All methods of these are for users, who subclass them. Another model or layer names such methods in its docstring.
_INTERFACES = (
    *("Model", "SegmentationModel", "VideoSegmentationModel", "TrackingModel", "PhotoModel"),
    *("LatentModel", "ImageDensityModel", "DiscreteModel", "Dorsal"),
)
_NOTICE = "<!-- `make reference` writes this file from the docstrings. Edit those instead. -->\n<!-- fmt: off -->"
_SECTION = re.compile(r"^([A-Z][a-z]+(?: [a-z]+)?):\n((?:    .*\n?|\n(?=    ))+)", re.MULTILINE)
_EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
_LISTS = ("Args", "Attributes", "Call arguments")
_LINE_LENGTH = 110


def pages() -> dict[str, str]:
    """Returns the text of each file."""
    blocks = {file: _package_page(*names) for file, names in PAGES.items()}
    blocks |= {"settings.md": _settings_page(), "README.md": _index_page()}
    return {file: "\n\n".join([_NOTICE, *filter(None, page)]) + "\n" for file, page in blocks.items()}


def _index_page() -> Iterator[str]:
    yield "# API reference"
    yield "In shapes, B is the batch, T the frames, K the slots, H, W and C an image's axes, and D a vector's length."
    rows = [f"- [`{name}`]({file}): {_summary(importlib.import_module(name))}" for file, (name, *_) in PAGES.items()]
    yield "\n".join([*rows, "- [Settings](settings.md): What `--config.FIELD` can change in each app."])


def _package_page(package: str, *others: str) -> Iterator[str]:
    module = importlib.import_module(package)
    public = [*(getattr(module, name) for name in module.__all__), *map(pkgutil.resolve_name, others)]
    # These get entries too, since they explain arguments and methods of the public classes.
    bases = dict.fromkeys(base for thing in public for base in _our_bases(thing) if base not in public)
    yield f"# {package}"
    yield _markdown(module)
    rows = [f"| {_link(thing)} | {_summary(thing)} |" for thing in public]
    yield "\n".join(["| name | summary |", "|---|---|", *rows])
    for thing in public:
        yield from _entry(thing)
    if bases:
        yield "# Inner base classes"
        yield "The classes above inherit from these. Their own names and places may change."
    for base in bases:
        yield from _entry(base)


def _entry(thing: Any) -> Iterator[str]:
    yield f"## {thing.__name__}"
    yield _signature(thing)
    yield _markdown(thing)
    if bases := _our_bases(thing):
        yield f"It inherits from {', '.join(map(_link, bases))}."
    for name, member in _methods(thing):
        yield f"### {thing.__name__}.{name}".replace("__call__", r"\_\_call\_\_")
        yield "" if isinstance(member, property) else _signature(member)
        yield _markdown(member)


def _our_bases(thing: Any) -> list[type]:
    bases = getattr(thing, "__mro__", ())[1:]
    return [base for base in bases if base.__module__.startswith("objectwise.") and _summary(base)]


def _methods(thing: Any) -> Iterator[tuple[str, Any]]:
    """Yields those for users. A model's or a layer's other methods are steps of its algorithm, and may change."""
    is_algorithm = inspect.isclass(thing) and issubclass(thing, keras.Layer) and thing.__name__ not in _INTERFACES
    for name, member in vars(thing).items():
        is_public = name == "__call__" or not name.startswith("_")
        is_method = inspect.isfunction(member) or isinstance(member, property)
        if is_public and is_method and member.__doc__ and (not is_algorithm or f"`{name}`" in _docstring(thing)):
            yield name, member


def _link(thing: Any) -> str:
    return f"[`{thing.__name__}`](#{thing.__name__.lower()})"


def _settings_page() -> Iterator[str]:
    of_app = {}
    for name, app in sorted(all_apps().items()):
        settings = (setting for preset in app.presets.values() for setting in settings_of(preset))
        of_app[name] = list(dict.fromkeys(f"- `{setting.name}`: {_sentence(setting.meaning)}" for setting in settings))
    shared = [row for row in next(iter(of_app.values())) if all(row in rows for rows in of_app.values())]
    yield "# Settings"
    yield "`--config.FIELD=VALUE` changes a setting. `objectwise APP train --help` shows a preset's, with their values."
    yield "## Every app"
    yield "\n".join(shared)
    for name, rows in of_app.items():
        yield f"## {name}"
        yield "\n".join(row for row in rows if row not in shared)


def _sentence(text: str) -> str:
    """Constructors' docstrings begin a meaning in lower case. Greek letters stay as they are."""
    return re.sub(r"^[a-z]", lambda letter: letter[0].upper(), text)


def _signature(thing: Any) -> str:
    """Leaves out the annotations, whose text names inner modules and differs between versions of Python."""
    if dataclasses.is_dataclass(thing):
        fields = [f"`{field.name}`" for field in dataclasses.fields(thing) if not field.name.startswith("_")]
        return f"Fields: {', '.join(fields)}."
    is_tuple = inspect.isclass(thing) and issubclass(thing, tuple)
    function = thing.__init__ if inspect.isclass(thing) and not is_tuple else thing
    if inspect.isfunction(function) and not function.__module__.startswith("objectwise."):
        return ""  # It has no arguments but those of Keras, which differ between versions.
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([x.replace(annotation=x.empty) for x in parameters if x.name != "self"])
    line = textwrap.fill(f"{thing.__name__}{plain}", _LINE_LENGTH, subsequent_indent="    ", break_on_hyphens=False)
    return f"```python\n{line}\n```"


def _summary(thing: Any) -> str:
    first_paragraph = _docstring(thing).split("\n\n")[0]
    return " ".join(first_paragraph.split()).replace("|", r"\|")


def _docstring(thing: Any) -> str:
    """Python makes one up for a dataclass or a named tuple that has none."""
    text = inspect.cleandoc(thing.__doc__ or "")
    return "" if inspect.isclass(thing) and text.startswith(f"{thing.__name__}(") else text


def _markdown(thing: Any) -> str:
    """Converts the sections of a docstring in Google's style."""
    text = _SECTION.sub(lambda found: _section(*found.groups()) + "\n", _docstring(thing))
    return _EXAMPLE.sub("```pycon\n\\g<0>\n```", text).strip()


def _section(heading: str, body: str) -> str:
    body = textwrap.dedent(body).strip()
    if heading in _LISTS:
        body = re.sub(r"\n +", " ", body)
        body = re.sub(r"^([^:\n]+):", lambda names: f"- `{names[1].replace(', ', '`, `')}`:", body, flags=re.MULTILINE)
    return f"**{heading}**\n\n{body}"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, text in pages().items():
        (FOLDER / file).write_text(text, encoding="utf-8")
