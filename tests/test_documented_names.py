"""The commands, flags, presets and signatures that a release documented are still there."""

import released_surface
from serving_checks import RELEASED, assert_keeps_signatures

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.exported import saved_model


def test_every_command_keeps_its_flags_and_requires_no_new_one():
    for command, words in RELEASED["flags"].items():  # A required flag ends in `!`.
        now = released_surface.flags(command)
        assert set(words.replace("!", "").split()) <= {flag.rstrip("!") for flag in now}, command
        assert {flag for flag in now if flag.endswith("!")} <= set(words.split()), command


def test_every_app_keeps_the_names_of_its_presets():
    for name, presets in RELEASED["presets"].items():
        assert set(presets.split()) <= all_apps()[name].presets.keys(), name


def test_every_shipped_model_keeps_its_signatures():
    unshipped = {"affinity_photos", "dinosaur_general"}  # tests/apps/test_every_app.py checks new exports of these.
    for name in RELEASED["signatures"].keys() - unshipped:
        assert name in exported.names()
        assert_keeps_signatures(name, saved_model.locate(name))
