"""A run or a sweep resumes from its own record, and only the flags that are given are compared with it."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, assert_refused, assert_same_weights, run, small, train, write_labelled_folder

import objectwise
from objectwise.apps import _by_model, dinosaur, rc, rws, slot_attention
from objectwise.runner import trained
from objectwise.runner.stored_config import stored_config
from objectwise.runner.training.example_store import ExampleStore, same_data

pytestmark = pytest.mark.usefixtures("without_validation")
FIXTURES = ROOT / "tests/fixtures"


def unfinished(finished, run_dir):
    shutil.copytree(finished, run_dir, copy_function=shutil.copyfile)
    max((run_dir / "checkpoints").iterdir()).unlink()
    return run_dir


def changed(app, preset, **settings):
    return dataclasses.replace(app, presets={**app.presets, preset: app.presets[preset].replaced(**settings)})


def edit(path, change):
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    flags = [f"--data={write_labelled_folder(folder / 'data')}", "--seed=3", "--accumulation_steps=2"]
    assert train(rc.APP, folder / "run", *flags, "--checkpoint_every=3", preset="general", max_pixels=64).code == 0
    return folder / "run"


@pytest.mark.parametrize(
    ("app", "flags"),
    [
        (changed(rc.APP, "general", noise_rate=0.1, learning_rate=1.0), ["--preset=general", "--steps=6"]),
        (dataclasses.replace(rc.APP, presets={"bars": rc.APP.presets["bars"]}), []),
    ],
    ids=["changed", "gone"],
)
def test_a_run_resumes_whatever_has_become_of_its_preset(app, flags, finished, tmp_path):
    run_dir = unfinished(finished, tmp_path / "run")
    assert "Resuming from step 3" in run(app, "train", f"--run_dir={run_dir}", "--strategy=single", *flags).stderr
    assert_same_weights(run_dir, finished)


def test_it_resumes_without_its_apps_name_and_from_python(finished, tmp_path):
    with pytest.raises(SystemExit):
        _by_model.main("train", [f"--run_dir={unfinished(finished, tmp_path / 'command')}", "--strategy=single"])
    objectwise.train(changed(rc.APP, "general", steps=9), run_dir=unfinished(finished, tmp_path / "python"), seed=3)
    assert_same_weights(tmp_path / "command", finished)
    assert_same_weights(tmp_path / "python", finished, 1e-4)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--preset=bars", "preset was general, now bars"),
        ("--seed=0", "seed was 3, now 0"),
        ("--steps=7", "steps was 6, now 7"),
        ("--precision=mixed_bfloat16", "precision was float32"),
        ("--config.noise_rate=0.5", "noise_rate was 0.8, now 0.5"),
        ("--init_from=rc_bars", "rc_bars"),
    ],
)
def test_a_flag_that_differs_is_refused_and_changes_nothing(flag, words, finished, tmp_path):
    run_dir = unfinished(finished, tmp_path / "run")
    assert_refused(run(rc.APP, "train", f"--run_dir={run_dir}", flag), words)
    assert (run_dir / "run.json").read_text() == (finished / "run.json").read_text()


def test_another_app_is_refused(finished):
    assert_refused(run(slot_attention.APP, "train", f"--run_dir={finished}"), "app was rc")


def test_data_that_has_moved_is_asked_for_and_its_place_is_never_exported(finished, tmp_path):
    run_dir, data = unfinished(finished, tmp_path / "run"), finished.parent / "data"
    edit(run_dir / "run.json", lambda record: record["flags"].update(data=str(tmp_path / "gone")))
    assert_refused(run(rc.APP, "train", f"--run_dir={run_dir}"), tmp_path / "gone", "--data")
    assert run(rc.APP, "train", f"--run_dir={run_dir}", f"--data={data}").json["steps"] == 6
    assert json.loads((run_dir / "run.json").read_text())["flags"]["data"] == str(data)
    assert str(data) not in json.dumps(trained.read_snapshot(rc.APP, run_dir).record)


def test_a_released_run_resumes_by_its_folder_alone_after_its_preset_has_changed(tmp_path):
    released = FIXTURES / "v1/rc_superposition/run"
    app = changed(rc.APP, "superposition", noise_rate=0.9, hidden_size=3)
    assert "Resuming" in run(app, "train", f"--run_dir={unfinished(released, tmp_path / 'run')}").stderr
    assert_same_weights(tmp_path / "run", released, 1e-5)


def test_a_record_keeps_its_class_where_its_preset_has_another_model_by_now(tmp_path):
    app, config = slot_attention.APP, slot_attention.APP.presets["general"]
    record = {"preset": "beads_paper_small", "config": dataclasses.asdict(config)}
    assert stored_config(app, record, tmp_path) == config
    del record["config"]["patterns"]
    assert stored_config(app, record, tmp_path) == config.replaced(patterns=False)


def test_a_sweep_resumes_after_its_preset_has_changed(tmp_path):
    folder = shutil.copytree(FIXTURES / "v1/sweep", tmp_path / "sweep", copy_function=shutil.copyfile)
    app = changed(rws.APP, "gmm", learning_rate=0.5)
    command = ("sweep", f"--output={folder}", "--estimators=ww", "--particles=2", "--seeds=1")
    stored = json.loads((folder / "runs/ww-k2-seed0.json").read_text())
    assert run(app, *command).json["results"][0]["elbo"]["median"] == stored["scores"]["elbo"]
    assert_refused(run(app, *command, "--config.learning_rate=0.5"), "learning_rate was")
    assert_refused(run(app, *command, "--preset=pcfg"), "preset was gmm, now pcfg")


def test_what_a_processor_computed_is_no_part_of_the_datas_fingerprint():
    def fingerprint(image, features, count=2, unhashed=("features",)):
        examples = [{"features": np.array([features]), "image": np.array([image])}] * count
        return ExampleStore(examples, 1, unhashed=unhashed).fingerprint

    assert same_data(fingerprint(1, 0.5), fingerprint(1, 0.6))
    assert not same_data(fingerprint(1, 0.5), fingerprint(2, 0.5))
    assert same_data(fingerprint(1, 0.5, unhashed=()), fingerprint(1, 0.6))
    assert not same_data(fingerprint(1, 0.5, unhashed=()), fingerprint(1, 0.5, count=3))


@pytest.mark.slow
def test_a_run_on_features_resumes_with_other_rounding_but_not_with_another_backbone(tmp_path, monkeypatch):
    flags = ["train", f"--run_dir={tmp_path / 'run'}", f"--data={write_labelled_folder(tmp_path / 'data')}"]
    assert run(dinosaur.APP, *flags, "--strategy=single", *small(dinosaur.APP, steps=1)).code == 0
    task = type(dinosaur.APP.task_for(dinosaur.APP.presets["general"]))
    original = task.model_inputs

    def rounded_otherwise(*arguments):
        inputs = original(*arguments)
        return inputs | {"features": np.nextafter(inputs["features"], 9, dtype=inputs["features"].dtype)}

    monkeypatch.setattr(task, "model_inputs", rounded_otherwise)
    assert "finished already" in run(dinosaur.APP, *flags).stderr
    edit(tmp_path / "run/run.json", lambda record: record["model"].update(backbone_digest="another"))
    assert_refused(run(dinosaur.APP, *flags), "backbone_digest was another")
