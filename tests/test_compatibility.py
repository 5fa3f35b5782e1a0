"""What a release stored must open in every later one. Never regenerate `fixtures/v1`.

Its folders were written by 621a6bd, and the archive by 26f3376. The archive's backbones have random weights, and the
ResNet's repeat, so that it packs small. For the same reason, it lacks Pursuit's warm-up requests.
"""

import json
import shutil
import tarfile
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
    weights,
    write_labelled_folder,
    write_points,
    write_tracks,
)
from serving_checks import assert_close

from objectwise import exported
from objectwise.apps import all_apps
from objectwise.data import builders
from objectwise.exported.snapshot import named_weights
from objectwise.models.core.noise import fixed_noise
from objectwise.runner import trained

V1 = ROOT / "tests/fixtures/v1"
NAMES = ["rc_superposition", "slot_attention_tetrominoes", "slot_attention_tetrominoes_paper"]
FAMILIES = sorted(path.parent.name for path in V1.glob("*/model.keras") if path.parent.name not in NAMES)
RUNS = [name for name in FAMILIES if (V1 / name / "run").exists()]
ARCHIVED = ["affinity_general", "dinosaur_general", pytest.param("pursuit_general", marks=pytest.mark.slow)]


@pytest.fixture
def archive(tmp_path, monkeypatch):
    with tarfile.open(V1 / "26f3376.tar.xz") as packed:
        packed.extractall(tmp_path / "archive", filter="data")
    monkeypatch.setenv("OBJECTWISE_WEIGHTS", str(tmp_path / "archive/weights"))
    return tmp_path / "archive"


@pytest.fixture(params=["621a6bd", "26f3376"])
def release(request, tmp_path):
    """Returns a copy of what a release stored."""
    return request.getfixturevalue("archive") if request.param == "26f3376" else copy(V1, tmp_path / "copy")


def copy(folder, target):
    return shutil.copytree(folder, target, copy_function=shutil.copyfile)  # Bazel's files are read-only.


def stored(name, folder=V1):
    record = json.loads((folder / name / "run/run.json").read_text())
    return all_apps()[record["app"]], record, np.load(folder / name / "expected.npz")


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
    run_dir = copy(V1 / "rc_superposition/run", tmp_path / "run")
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


@pytest.mark.parametrize("name", ARCHIVED)
def test_a_model_on_a_backbone_gives_what_it_gave_however_it_was_stored(name, archive):
    app, _, expected = stored(name, archive)
    model = trained.load(app, archive / name / "run").model
    request = {key.removeprefix("input/"): tf.constant(x) for key, x in expected.items() if key.startswith("input/")}
    found = model(model.call_inputs(request))
    for key in expected.keys() - {f"input/{key}" for key in request}:
        assert_close(found[key.removeprefix("output/")], expected[key], key)

    def contents(model):
        return model.get_config() | {key: variable.numpy() for key, variable in named_weights(model).items()}

    for other in (exported.load(archive / name / "export"), keras.saving.load_model(archive / name / "model.keras")):
        np.testing.assert_equal(contents(other), contents(model))


def assert_resumes_without_its_flags(name, folder, scratch):
    (app, record, _), run_dir = stored(name, folder), copy(folder / name / "run", scratch / "run")
    max((run_dir / "checkpoints").iterdir()).unlink()
    reached = weights(folder / name / "run")
    assert max(abs(x - reached[key]).max() for key, x in weights(run_dir).items()) > 1.5e-4
    writers = {"hart": write_tracks, "pursuit": write_tracks, "ccae": write_points}
    data = writers.get(app.name, partial(write_labelled_folder, scale=(1, 2)))(scratch / "data")
    result = run(app, "train", f"--run_dir={run_dir}", f"--data={data}", "--compiler=plain")
    assert f"Resuming from step {record['config']['steps'] - 1}." in result.stderr
    assert_same_weights(run_dir, folder / name / "run", 1e-4)


@pytest.mark.slow
@pytest.mark.usefixtures("without_validation")
@pytest.mark.parametrize("name", RUNS)
def test_an_unfinished_run_of_each_family_resumes(name, tmp_path):
    assert_resumes_without_its_flags(name, V1, tmp_path)


@pytest.mark.slow
@pytest.mark.usefixtures("without_validation")
@pytest.mark.parametrize("name", ARCHIVED)
def test_an_unfinished_run_on_a_backbone_resumes(name, archive, tmp_path):
    assert_resumes_without_its_flags(name, archive, tmp_path)


def test_a_sweep_opens_with_its_finished_runs(release):
    folder, app = release / "sweep", all_apps()["rws"]
    settings = json.loads((folder / "sweep.json").read_text())["settings"]
    flags = [f"--config.{name}={x}" for name, x in settings.items() if name not in ("app", "preset", "data")]
    finished = (folder / "runs/ww-k2-seed0.json").read_text()
    result = run(app, "sweep", f"--output={folder}", "--estimators=ww", "--particles=2", "--seeds=1", *flags)
    assert result.json["results"][0]["elbo"]["median"] == json.loads(finished)["scores"]["elbo"]
    assert (folder / "runs/ww-k2-seed0.json").read_text() == finished


def test_a_prepared_data_set_opens_and_the_generator_still_draws_it(release):
    config = builders.scene_config(splits=("test",), count=3)
    old = builders.ObjectwiseShapes(config=config, data_dir=release / "tfds")
    np.testing.assert_equal(list(old.as_dataset("test").as_numpy_iterator()), scenes("shapes", 3))


def test_a_newer_export_is_refused(tmp_path):
    folder = copy(V1 / "rc_superposition/export", tmp_path / "export")
    record = folder / "1/assets.extra/objectwise.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    assert_refused(run(all_apps()["rc"], "evaluate", f"--model={folder}"), record, "99", "Upgrade")
