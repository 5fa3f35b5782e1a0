"""Presets with their kinds, defaults and settings, and the listings and the help that show them."""

import dataclasses
import inspect
import pkgutil
import re

import pytest
from helpers import run

from objectwise import exported
from objectwise.apps import _listing, all_apps, rc
from objectwise.runner import Kind, constructors
from objectwise.runner.settings_help import settings_of

APPS = all_apps()
every_app = pytest.mark.parametrize("app", APPS.values(), ids=APPS)


def listed(app):
    """Returns the rows of the table of presets that `objectwise APP` prints."""
    result = run(app)
    assert result.code == 0
    return [re.split(r"  +", line.strip()) for line in result.stdout.split("\n\n")[1].splitlines()[1:]]


@every_app
def test_an_app_lists_its_presets_with_their_kinds_and_shipped_models_but_no_retired_one(app):
    rows = listed(app)
    assert [row[:2] for row in rows] == [[name, app.kind(name)] for name in app.presets if name not in app.retired]
    assert [x for row in rows for x in row[3:]] == [
        x for row in rows if (x := f"{app.name}_{row[0]}") in exported.names()
    ]


def test_an_app_without_kinds_is_listed_without_them():
    assert listed(dataclasses.replace(rc.APP, kinds={}))[0] == ["shapes", "shapes", "rc_shapes"]


def test_the_overview_fits_a_screen_and_names_every_app_once(monkeypatch):
    lines = _listing.overview().splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert sorted(name for names in _listing._JOBS.values() for name in names) == sorted(APPS)
    assert "other jobs" not in _listing.overview()
    monkeypatch.delitem(_listing._JOBS, "count objects")
    assert re.search(r"other jobs +air, sqair\n", _listing.overview())


def test_retired_presets_keep_their_models_and_give_way_to_published_defaults():
    retired = {f"{app.name}_{name}" for app in APPS.values() for name in app.retired}
    shipped = {"hart_generic", "hart_pedestrians", "monet_multi_dsprites", "nem_flying_mnist", "scae_mnist"}
    assert retired == shipped | {"hart_general", "monet_general"}
    assert shipped <= set(exported.names())
    for app in (APPS["hart"], APPS["scae"]):
        assert {app.kind(app.default_preset(own_data)) for own_data in (False, True)} == {Kind.PUBLISHED}
    assert "multi_dsprites (our own, retired)" in run(APPS["monet"]).stdout


@every_app
def test_the_default_for_a_users_files_takes_all_of_them(app):
    config = app.presets[app.default_preset(own_data=True)]
    assert config.train_examples in (0, vars(config).get("clips"))


@every_app
def test_a_papers_own_preset_has_one_candidate(app):
    assert {config.candidates for name, config in app.presets.items() if name.endswith("_paper")} <= {1}


@every_app
def test_a_published_preset_has_none_of_our_aids(app):
    aids = {"guided": True, "follows_position": True, "centred": True, "dorsal": "template", "start": "spots"}
    aids |= {"adds_last_frame": True, "mirrored": True}
    for name in app.kinds.get(Kind.PUBLISHED, ()):
        settings = vars(app.presets[name])
        assert settings.get("restarts", 1) == 1, name
        assert not aids.items() & settings.items(), name
        assert not {"windowed", "template", "texture"} & {settings.get("network"), settings.get("mapping")}, name


@pytest.mark.parametrize("name", exported.names())
def test_the_card_states_the_kind(name):
    (kind,) = (app.kind(x) for app in APPS.values() for x in app.presets if f"{app.name}_{x}" == name)
    assert f"- **Kind**: {kind} ({kind.meaning})." in (exported.path(name) / "README.md").read_text()


@every_app
def test_every_setting_has_a_meaning(app):
    for config in {type(config): config for config in app.presets.values()}.values():
        settings = settings_of(config)
        assert sorted(setting.name for setting in settings) == sorted(vars(config))
        assert [setting.name for setting in settings if not setting.meaning] == []


@every_app
def test_the_defaults_read_from_a_models_source_are_those_that_python_sees(app):
    for model in {name for config in app.presets.values() for name in config.model_settings}:
        seen = {}
        for base in pkgutil.resolve_name(model).__mro__:
            if base.__module__.startswith("objectwise.") and "__init__" in vars(base):
                parameters = inspect.signature(base.__init__).parameters.values()
                seen = {x.name: x.default for x in parameters if x.default is not x.empty} | seen
        assert constructors.defaults(model) == {k: x for k, x in seen.items() if type(x) in (bool, int, float, str)}
