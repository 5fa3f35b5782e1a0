"""What version 1 stored must open in every later release. Never regenerate `fixtures/v1`."""

import json
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, assert_refused, assert_same_weights, run, scenes

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data.generators import builders
from objectwise.runner import trained

V1 = ROOT / "tests/fixtures/v1"
NAMES = ["rc_superposition", "slot_attention_tetrominoes", "slot_attention_tetrominoes_paper"]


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


def test_a_prepared_data_set_opens_and_the_generator_still_draws_it(tmp_path):
    config = builders.scene_config(splits=("test",), count=3)
    old = builders.ObjectwiseShapes(config=config, data_dir=shutil.copytree(V1 / "tfds", tmp_path / "tfds"))
    np.testing.assert_equal(list(old.as_dataset("test").as_numpy_iterator()), scenes("shapes", 3))


def test_a_newer_export_is_refused(tmp_path):
    folder = shutil.copytree(V1 / "rc_superposition/export", tmp_path / "export", copy_function=shutil.copyfile)
    record = folder / "1/assets.extra/objectwise.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    assert_refused(run(all_apps()["rc"], "evaluate", f"--model={folder}"), record, "99", "Upgrade")
