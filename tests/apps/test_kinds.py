"""The apps say what kind each preset is, and the listing, the manual and the cards agree with them."""

import dataclasses
import re

import pytest
from helpers import ROOT

from objectwise import exported
from objectwise.apps import _listing, all_apps, main, rc
from objectwise.runner import Kind

APPS = all_apps()
SHIPPED = {
    name: app.kind(preset)
    for app in APPS.values()
    for preset in app.presets
    if (name := f"{app.name}_{preset}") in exported.names()
}
every_app = pytest.mark.parametrize("app", APPS.values(), ids=APPS)


def stated_kinds(page, heading):
    """Returns (name, kind) for each name in the cell before a kind, in the tables below a heading."""
    section = (ROOT / page).read_text().split(f"# {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(rf"\| ([^|\n]+) \| ({'|'.join(Kind)}) \|", section)
    return sorted((name, kind) for cell, kind in cells for name in re.findall(r"`(\w+)`", cell))


def listed(app, label):
    """Returns (name, kind) for what `objectwise` lists under an app's "presets" or "shipped"."""
    block = re.search(rf"^ *{app.name}: .*?(?=\n\n|\Z)", main.overview(), re.MULTILINE | re.DOTALL)[0]
    groups = re.findall(rf"{label}(?: \((.+?)\))?: (\w+(?:,\s+\w+)*)", block)
    return sorted((name, kind or None) for kind, names in groups for name in re.findall(r"\w+", names))


@every_app
def test_every_preset_has_one_kind(app):
    assert sorted(name for names in app.kinds.values() for name in names) == sorted(app.presets)


@every_app
def test_a_published_preset_has_none_of_our_aids(app):
    aids = {"guided": True, "follows_position": True, "centred": True, "dorsal": "template", "start": "spots"}
    for name in app.kinds.get(Kind.PUBLISHED, ()):
        settings = vars(app.presets[name])
        assert settings.get("restarts", 1) == 1, name
        assert not aids.items() & settings.items(), name
        assert not {"windowed", "template", "texture"} & {settings.get("network"), settings.get("mapping")}, name


@every_app
def test_the_page_and_the_listing_state_each_presets_kind(app):
    kinds = sorted((name, app.kind(name)) for name in app.presets)
    assert stated_kinds(f"docs/models/{app.name}.md", "Presets") == kinds
    assert listed(app, "presets") == kinds


def test_the_listing_the_results_and_the_readme_state_the_shipped_models_kinds():
    kinds = sorted(SHIPPED.items())
    assert sorted(pair for app in APPS.values() for pair in listed(app, "shipped")) == kinds
    assert stated_kinds("docs/results.md", "Results") == kinds
    headlines = stated_kinds("README.md", "Models")
    assert set(headlines) <= set(kinds)
    with_models = [app for app in APPS.values() if listed(app, "shipped")]
    assert [app.name for app in with_models if not set(listed(app, "shipped")) & set(headlines)] == []


@pytest.mark.parametrize("name", exported.names())
def test_the_card_states_the_kind(name):
    kind = SHIPPED[name]
    assert f"- **Kind**: {kind} ({kind.meaning})." in (exported.path(name) / "README.md").read_text()


def test_an_app_without_kinds_is_listed_without_them(monkeypatch):
    own = dataclasses.replace(rc.APP, kinds={})
    monkeypatch.setattr(_listing, "all_apps", lambda: {own.name: own})
    assert own.kind("shapes") is None
    assert listed(own, "presets") == [(name, None) for name in sorted(own.presets)]
