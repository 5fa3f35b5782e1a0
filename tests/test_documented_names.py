"""The commands, flags, presets and signatures that a release documented are still there."""

import re

import pytest
from serving_checks import RELEASED, assert_keeps_signatures

from objectwise import exported
from objectwise.apps import all_apps, compare, demo
from objectwise.exported import saved_model
from objectwise.runner import cli


def usage(command, capsys):
    _, name, *arguments = command.split()
    programs = {"demo": demo.main, "compare": compare.main}
    main = programs.get(name, lambda arguments: cli.main(all_apps()[name], arguments))
    with pytest.raises(SystemExit):
        main([*arguments, "--help"])
    return capsys.readouterr().out.partition("\n\n")[0]


def test_every_command_keeps_its_flags_and_requires_no_new_one(capsys):
    for command, words in RELEASED["flags"].items():  # A required flag ends in `!`.
        now = usage(command, capsys)
        assert set(words.replace("!", "").split()) <= set(re.findall(r"--\w+", now)), command
        required = re.findall(r"--\w+", re.sub(r"\[.*?\]", "", now, flags=re.DOTALL))
        assert {f"{flag}!" for flag in required} <= set(words.split()), command


def test_every_app_keeps_the_names_of_its_presets():
    for name, presets in RELEASED["presets"].items():
        assert set(presets.split()) <= all_apps()[name].presets.keys(), name


def test_every_shipped_model_keeps_its_signatures():
    unshipped = {"affinity_photos", "dinosaur_general"}  # tests/apps/test_every_app.py checks new exports of these.
    for name in RELEASED["signatures"].keys() - unshipped:
        assert name in exported.names()
        assert_keeps_signatures(name, saved_model.locate(name))
