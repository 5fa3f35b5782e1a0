"""What version 1 stored must open in every later release. Never regenerate `fixtures/v1`."""

import json
import shutil
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    ROOT,
    assert_refused,
    assert_same_weights,
    run,
    scenes,
    write_labelled_folder,
    write_points,
    write_tracks,
)
from serving_checks import assert_close

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data import builders
from objectwise.models.core.noise import fixed_noise
from objectwise.runner import trained

V1 = ROOT / "tests/fixtures/v1"
NAMES = ["rc_superposition", "slot_attention_tetrominoes", "slot_attention_tetrominoes_paper"]


FAMILIES = sorted(path.parent.name for path in V1.glob("*/model.keras") if path.parent.name not in NAMES)
RUNS = [name for name in FAMILIES if (V1 / name / "run").exists()]


def stored(name):
    record = json.loads((V1 / name / "run/run.json").read_text())
    return all_apps()[record["app"]], record, np.load(V1 / name / "expected.npz")


@pytest.mark.parametrize("name", NAMES)
def test_run_folders_exports_and_keras_files_give_what_they_gave(name):
    app, _, expected = stored(name)
    for model in (
        trained.load(app, V1 / name / "run").model,
        exported.load(V1 / name / "export"),
        keras.saving.load_model(V1 / name / "model.keras"),
        tf.saved_model.load(str(V1 / name / "export/1")).signatures["serving_default"],
    ):
        found = model(image=tf.constant(expected["image"]))
        for key in ("masks", "slots", "reconstruction"):
            np.testing.assert_allclose(found[key], expected[key], atol=1e-3, err_msg=key)


def test_an_unfinished_run_resumes_to_the_weights_that_it_reached(tmp_path):
    app, record, _ = stored("rc_superposition")
    run_dir = shutil.copytree(V1 / "rc_superposition/run", tmp_path / "run", copy_function=shutil.copyfile)
    max((run_dir / "checkpoints").iterdir()).unlink()
    flags = [f"--config.{field}={value}" for field, value in record["config"].items()]
    assert "Resuming" in run(app, "train", f"--run_dir={run_dir}", "--preset=superposition", *flags).stderr
    assert_same_weights(run_dir, V1 / "rc_superposition/run", 1e-5)


def assert_computes_what_it_did(model, name):
    expected = np.load(V1 / name / "expected.npz")
    batch = {key.removeprefix("input/"): tf.constant(x) for key, x in expected.items() if key.startswith("input/")}
    found = model(model.call_inputs(batch if len(batch) > 1 else batch[model.input_key]))
    spec = model.noise_spec({key: tuple(x.shape[1:]) for key, x in batch.items()})
    noise = {key: tf.constant(fixed_noise(kind, 2)) for key, kind in spec.items()}
    found["loss"] = model.held_out_objective(batch, noise, tf.constant(1, tf.int64))["loss"]
    for key in expected.keys() - {f"input/{key}" for key in batch}:
        assert_close(found[key.removeprefix("output/")], expected[key], key)


@pytest.mark.parametrize("name", [pytest.param(x, marks=[pytest.mark.slow] * (x not in RUNS)) for x in FAMILIES])
def test_a_keras_file_keeps_its_outputs_and_its_loss(name):
    assert_computes_what_it_did(keras.saving.load_model(V1 / name / "model.keras"), name)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_of_each_family_keeps_its_outputs_and_its_loss(name):
    assert_computes_what_it_did(trained.load(stored(name)[0], V1 / name / "run").model, name)


@pytest.mark.slow
@pytest.mark.usefixtures("without_validation")
@pytest.mark.parametrize("name", RUNS)
def test_an_unfinished_run_of_each_family_resumes(name, tmp_path):
    app, record, _ = stored(name)
    run_dir = shutil.copytree(V1 / name / "run", tmp_path / "run", copy_function=shutil.copyfile)
    max((run_dir / "checkpoints").iterdir()).unlink()
    write = {"hart": write_tracks, "ccae": write_points}.get(app.name, partial(write_labelled_folder, scale=(1, 2)))
    flags = [f"--config.{field}={value}" for field, value in record["config"].items()]
    flags += [f"--preset={record['preset']}", f"--data={write(tmp_path / 'data')}", "--compiler=plain"]
    assert "Resuming from step 1" in run(app, "train", f"--run_dir={run_dir}", *flags).stderr
    assert_same_weights(run_dir, V1 / name / "run", 1e-4)


def test_a_sweep_opens_with_its_finished_runs(tmp_path):
    folder, app = shutil.copytree(V1 / "sweep", tmp_path / "sweep", copy_function=shutil.copyfile), all_apps()["rws"]
    settings = json.loads((folder / "sweep.json").read_text())["settings"]
    flags = [f"--config.{name}={x}" for name, x in settings.items() if name not in ("app", "preset", "data")]
    result = run(app, "sweep", f"--output={folder}", "--estimators=ww", "--particles=2", "--seeds=1", *flags)
    stored_run = json.loads((V1 / "sweep/runs/ww-k2-seed0.json").read_text())
    assert result.json["results"][0]["elbo"]["median"] == stored_run["scores"]["elbo"]


def test_a_prepared_data_set_opens_and_the_generator_still_draws_it(tmp_path):
    config = builders.scene_config(splits=("test",), count=3)
    old = builders.ObjectwiseShapes(config=config, data_dir=shutil.copytree(V1 / "tfds", tmp_path / "tfds"))
    np.testing.assert_equal(list(old.as_dataset("test").as_numpy_iterator()), scenes("shapes", 3))


def test_a_newer_export_is_refused(tmp_path):
    folder = shutil.copytree(V1 / "rc_superposition/export", tmp_path / "export", copy_function=shutil.copyfile)
    record = folder / "1/assets.extra/objectwise.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    assert_refused(run(all_apps()["rc"], "evaluate", f"--model={folder}"), record, "99", "Upgrade")
