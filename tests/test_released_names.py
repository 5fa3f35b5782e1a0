"""A program written against version 1 keeps working. `released_surface.py` wrote the list; never regenerate it."""

import dataclasses
import importlib
import pkgutil

import pytest
import released_surface
from serving_checks import RELEASED, assert_keeps_signatures

from objectwise.apps import all_apps
from objectwise.exported import saved_model


def broken_calls(before, now):
    """Returns why a call that suited the parameters `before` may fail, or mean something else, with those `now`."""

    def parsed(words):
        parts = [word.partition("=") for word in words.split()]
        defaults = {name.lstrip(":"): default for name, _, default in parts if not name.startswith("*")}
        stars = {name.count("*") for name, _, _ in parts}
        return [name for name, _, _ in parts if name[0] not in ":*"], defaults, stars - {0}

    (old_order, old, old_stars), (new_order, new, new_stars) = parsed(before), parsed(now)
    faults = ["the order changed"] * (new_order[: len(old_order)] != old_order)
    faults += ["* or ** is gone"] * (not old_stars <= new_stars)
    faults += [f"{name} is gone" for name in old if name not in new]
    faults += [f"{name} is required" for name in new if not new[name] and old.get(name) != ""]
    return faults + [f"{name}'s default changed" for name in old if old[name] and new.get(name, old[name]) != old[name]]


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ("a b=1 :c=2", False),
        ("a=0 b=1 d=3 :c=2", False),
        ("b=1 a :c=2", True),
        ("a b=1", True),
        ("a b :c=2", True),
        ("a b=2 :c=2", True),
        ("a b=1 :c=2 :d", True),
    ],
)
def test_the_check_of_parameters_notices_a_break(now, broken):
    assert bool(broken_calls("a b=1 :c=2", now)) == broken


def faults_of(value, pinned):
    if isinstance(pinned, str):
        yield from broken_calls(pinned, released_surface.parameters(value))
    elif pinned:
        if pinned["arguments"]:
            made_by = value if issubclass(value, tuple) else value.__init__
            yield from broken_calls(pinned["arguments"], released_surface.parameters(made_by))
        yield from (f"is no {base}" for base in pinned["bases"] if not issubclass(value, pkgutil.resolve_name(base)))
        yield from (f"{name} is gone" for name in pinned["attributes"].split() if not hasattr(value, name))
        for name, parameters in pinned["methods"].items():
            yield from (f"{name}: {fault}" for fault in faults_of(getattr(value, name), parameters))


def test_every_module_keeps_its_names_and_their_arguments():
    faults = []
    for path, members in RELEASED["modules"].items():
        module = importlib.import_module(path)
        for name, pinned in members.items():
            try:
                faults += [f"{path}.{name}: {fault}" for fault in faults_of(getattr(module, name), pinned)]
            except AttributeError as error:
                faults.append(f"{path}.{name}: {error}")
    assert not faults, "\n".join(faults)


def test_every_command_keeps_its_flags_and_requires_no_new_one():
    now = released_surface.flags()
    for command, words in RELEASED["flags"].items():
        assert set(words.replace("!", "").split()) <= set(now[command].replace("!", "").split()), command
        assert {word for word in now[command].split() if word.endswith("!")} <= set(words.split()), command


def test_every_preset_keeps_its_settings_or_remembers_them():
    for name, settings in RELEASED["presets"].items():
        app, preset = all_apps()[name.split()[0]], name.split()[1]
        released = pkgutil.resolve_name(settings["class"])(**{k: x for k, x in settings.items() if k != "class"})
        editions = (app.presets[preset], *app.former_presets.get(preset, ()))
        assert dataclasses.asdict(released) in map(dataclasses.asdict, editions), name


def test_every_shipped_model_keeps_its_signatures():
    for name in RELEASED["signatures"]:
        assert_keeps_signatures(name, saved_model.locate(name))
