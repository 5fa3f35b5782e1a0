"""What the runner promises for every app. An app joins by existing; a new task adds a line to USER_DATA."""

import dataclasses
import json
import os
import signal

import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    EXHAUSTIVE,
    assert_refused,
    assert_same_weights,
    finish,
    run,
    small,
    weights,
    workers,
    write_classes,
    write_labelled_clips,
    write_labelled_folder,
    write_lines,
    write_points,
    write_tracks,
)
from serving_checks import assert_keeps_signatures, check_export
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from objectwise.apps import all_apps
from objectwise.exported.snapshot import named_weights
from objectwise.models.core.noise import draw_noise
from objectwise.runner import datasets, trained
from objectwise.runner.training import checkpoints
from objectwise.runner.training.optimizers import build_optimizer

# Six examples of each task's own, and the key under which `evaluate` counts them.
USER_DATA = {
    "Segmentation": (lambda folder: write_labelled_folder(folder, scale=(1, 2)), "labelled_examples"),
    "ImageDensity": (lambda folder: write_labelled_folder(folder, scale=(1, 2)), "examples"),
    "DisentangledImages": (lambda folder: write_labelled_folder(folder, scale=(1, 2)), "examples"),
    "Photos": (lambda folder: write_labelled_folder(folder, scale=(1, 2)), "labelled_examples"),
    "TaughtPhotos": (lambda folder: write_labelled_folder(folder, scale=(1, 2)), "labelled_examples"),
    "Instances": (lambda folder: write_labelled_folder(folder, scale=(1, 2)), "labelled_examples"),
    "VideoSegmentation": (write_labelled_clips, "labelled_examples"),
    "NamedSegmentation": (write_classes, "examples_with_classes"),
    "Classification": (write_classes, "labelled_examples"),
    "Counting": (lambda folder: write_labelled_folder(folder, scale=(1, 2)), "examples"),
    "ClipCounting": (write_tracks, "examples"),
    "ClipDensity": (write_tracks, "examples"),
    "Tracking": (write_tracks, "examples"),
    "Trajectories": (lambda folder: write_tracks(folder, length=20), "examples"),
    "NextFrames": (lambda folder: write_tracks(folder, length=3), "examples"),
    "Concepts": (write_classes, "labelled_examples"),
    "LayeredScenes": (lambda folder: write_labelled_folder(folder, scale=(1, 2)), "examples"),
    "Constellations": (write_points, "labelled_examples"),
    "Clustering": (write_classes, "labelled_examples"),
    "NumberDensity": (lambda folder: write_lines(folder, range(-3, 3)), "examples"),
    "SentenceDensity": (
        lambda folder: write_lines(folder, ["ears saw stars", "stars saw ears with saw"] * 3),
        "examples",
    ),
}
# Adam divides by a gradient's size, which would turn rounding in gradients near 0 into whole steps.
SETTINGS = {"clip_norm": 0.05, "adam_epsilon": 1e-4}
TOLERANCE = 2e-5
FEWER = {"sqair": {"num_objects": 2}, "monet": {"num_slots": 3}}  # Each object lengthens the tracing.
FEWER |= {"mcnet": {"optimizer": "adam"}}  # Muon magnifies the rounding in its rank-poor gradients.


def task_of(app, preset):
    return (app.presets[preset].task_name or app.task_name).partition(":")[2]


def cases(every_task=False, quick=(), slow=(), others=EXHAUSTIVE):
    """Returns each app's first preset, and with `every_task` its first for each other task.

    Those of the `quick` apps run in `make test`, and of the `slow` in CI. The rest get the marks `others`.
    """
    found = []
    for app in all_apps().values():
        tasks = {}
        for preset in app.presets:
            tasks.setdefault(task_of(app, preset), preset)
        for preset in list(tasks.values())[: None if every_task else 1]:
            marks = [] if app.name in quick else [pytest.mark.slow] if app.name in slow else others
            found.append(pytest.param((app, preset), id=f"{app.name}_{preset}", marks=marks))
    return found


for_every_app = pytest.mark.parametrize("case", cases(quick=["rc"]), indirect=True, scope="module")
for_every_family = pytest.mark.parametrize(
    "case", cases(quick=["rc"], slow=["iwae", "air", "hart", "ccae"]), indirect=True, scope="module"
)
for_every_task = pytest.mark.parametrize("case", cases(every_task=True, quick=["rc"]), indirect=True, scope="module")


@pytest.fixture(scope="module", params=cases(quick=["rc", "rws"], others=[pytest.mark.slow]))
def case(request):
    return request.param


@pytest.fixture(scope="module")
def app(case):
    return case[0]


@pytest.fixture(scope="module")
def flags(case, fake_mnist):
    return [f"--mnist_dir={fake_mnist}", "--seed=3", *small(*case, **SETTINGS, **FEWER.get(case[0].name, {}))]


def train(app, run_dir, *flags):
    return run(app, "train", f"--run_dir={run_dir}", "--strategy=single", *flags)


@pytest.fixture(scope="module")
def reference(app, flags, tmp_path_factory):
    run_dir = tmp_path_factory.mktemp(app.name)
    assert train(app, run_dir, *flags).json["steps"] == 6
    return run_dir


def first_weights(run_dir):
    return checkpoints.Checkpoint.decode((run_dir / "checkpoints/step-00000000.npz").read_bytes()).under("model/")


def test_a_run_records_itself_and_moves_its_weights(app, reference):
    record = json.loads((reference / "run.json").read_text())
    assert (record["app"], record["seed"], record["config"]["steps"]) == (app.name, 3, 6)
    assert record["versions"]["tensorflow"] == tf.__version__
    tags = EventAccumulator(str(reference / "tensorboard")).Reload().Tags()["tensors"]
    assert {"train/loss", "validation/loss", "validation/examples"} <= set(tags)
    start = first_weights(reference)
    assert max(abs(array - start[name]).max() for name, array in weights(reference).items()) > 50 * TOLERANCE


def test_training_lowers_the_loss(app, reference, fake_mnist):
    model, config, _ = trained.load(app, reference)
    task = app.task_for(config)
    source = datasets.training_source(task, config, config.stages()[-1], None, fake_mnist)
    examples = [task.model_inputs(item.load(), config) for item in source()]
    if app.name == "scan":  # It trains on three pictures at once.
        examples = list(task.training_inputs(source, config))
    batch = {key: tf.constant(np.stack([example[key] for example in examples])) for key in examples[0]}
    noise = draw_noise(model.noise_spec({k: x.shape for k, x in examples[0].items()}), len(examples), [0, 0])
    after = model.held_out_objective(batch, noise, tf.constant(3, tf.int64))
    # The stand-in backbone attends at random, so Affinity's calibration has nothing to learn, and may get worse.
    stages = {"direction_loss": "direction", "centre_loss": "centre"} if app.name == "affinity" else {"loss": ""}
    for term, prefix in stages.items():
        for name, variable in named_weights(model).items():
            if name.startswith(prefix):
                variable.assign(first_weights(reference)[name])
        before = model.held_out_objective(batch, noise, tf.constant(3, tf.int64))
        assert np.mean(after[term]) < np.mean(before[term])


@for_every_app
@pytest.mark.usefixtures("without_validation")
def test_xla_gives_the_same_weights_as_a_plain_graph(app, flags, reference, tmp_path):
    assert json.loads((reference / "run.json").read_text())["compiler"] == "plain"
    if not trained.load(app, reference).model.supports_xla:
        pytest.skip("XLA cannot compile this model.")
    assert train(app, tmp_path, *flags, "--compiler=xla").code == 0
    assert_same_weights(tmp_path, reference, 5 * TOLERANCE)


@for_every_task
@pytest.mark.usefixtures("without_validation")
def test_two_devices_with_accumulation_give_the_same_weights(app, flags, reference, tmp_path):
    result = train(app, tmp_path, *flags, "--strategy=mirrored", "--accumulation_steps=2")
    assert "mirrored on 2 device" in result.stderr
    if app.name == "lr_gan":
        pytest.skip("Its batch norm takes the statistics of each part.")
    assert_same_weights(tmp_path, reference, TOLERANCE)


@for_every_app
@pytest.mark.slow
def test_two_workers_give_the_same_weights(app, flags, reference, tmp_path):
    with workers(app, [tmp_path / "chief", tmp_path / "other"], *flags) as children:
        assert [finish(child).json["steps"] for child in children] == [6, 6]
    assert_same_weights(tmp_path / "chief", reference, TOLERANCE)


@for_every_family
@pytest.mark.usefixtures("without_validation")
def test_a_stopped_run_resumes_to_the_same_weights(app, flags, reference, tmp_path, monkeypatch):
    def signalling(folder, checkpoint):
        original(folder, checkpoint)
        if checkpoint.progress.step == 2:
            os.kill(os.getpid(), signal.SIGINT)

    original = checkpoints.save
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "save", signalling)
        assert train(app, tmp_path, *flags, "--checkpoint_every=1").code == 130
    assert "Resuming from step 2" in train(app, tmp_path, *flags).stderr
    assert_same_weights(tmp_path, reference)


def test_a_finished_run_is_left_alone_and_another_is_refused(app, flags, reference, monkeypatch):
    before = {path: path.read_bytes() for path in reference.rglob("*") if path.is_file()}
    assert "finished already" in train(app, reference, *flags).stderr
    monkeypatch.delattr("objectwise.runner.datasets.spooled")  # It is refused before the data is read.
    assert_refused(train(app, reference, *flags, "--seed=4", "--steps=9"), "seed was 3, now 4", "steps was 6")
    assert before == {path: path.read_bytes() for path in reference.rglob("*") if path.is_file()}


@pytest.mark.parametrize(  # In CI, the shipped exports of the other apps are compared with their Keras models.
    "case",
    cases(quick=["rc", "rws"], slow=["affinity", "air", "ccae", "nem", "pursuit"]),
    indirect=True,
    scope="module",
)
def test_its_export_serves_and_scores_as_the_run_does(app, case, flags, reference, tmp_path):
    assert run(app, "export", f"--run_dir={reference}", f"--output={tmp_path}").stdout == f"{tmp_path / '1'}\n"
    check_export(tmp_path / "1")
    assert_keeps_signatures(f"{app.name}_{case[1]}", tmp_path / "1")
    of_run, of_export = (run(app, "evaluate", f"--model={model}", flags[0]).json for model in (reference, tmp_path))
    assert of_run == of_export
    assert np.isfinite(list(of_run.values())).all()


@for_every_task
@pytest.mark.usefixtures("without_validation")
def test_it_works_on_the_users_data_in_mixed_precision(app, case, tmp_path):
    write, counted = USER_DATA[task_of(*case)]
    data, run_dir = write(tmp_path / "data"), tmp_path / "run"
    for_data = (app.data_preset, *(name for name in app.presets if name.endswith("general")))
    general = (name for name in for_data if name in app.presets and task_of(app, name) == task_of(*case))
    flags = small(app, next(general, case[1]), steps=2)
    assert train(app, run_dir, f"--data={data}", "--precision=mixed_bfloat16", *flags).json["steps"] == 2
    assert run(app, "evaluate", f"--model={run_dir}", f"--data={data}").json[counted] == 6
    assert run(app, "predict", f"--model={run_dir}", f"--input={data}", f"--output={tmp_path / 'out'}").code == 0
    assert "data:image/png" in (tmp_path / "out/report.html").read_text()


def test_bad_input_is_refused(app, flags, reference, tmp_path):
    (tmp_path / "empty").mkdir()
    for path, cause in ((tmp_path / "missing", "no such"), (tmp_path / "empty", "holds no")):
        assert_refused(train(app, tmp_path / "run", *flags, f"--data={path}"), path, cause)
        assert_refused(run(app, "evaluate", f"--model={reference}", f"--data={path}"), path, cause)
        assert_refused(run(app, "evaluate", f"--model={path}"), path, cause)
        assert_refused(run(app, "predict", f"--model={reference}", f"--input={path}", f"--output={tmp_path}"), path)
    other = next(other for other in all_apps().values() if other.name != app.name)
    assert_refused(run(other, "evaluate", f"--model={reference}"), reference, f"objectwise {app.name}")


def with_a_size(config):
    """Fills in what a preset leaves to its data."""
    sizes = {"image_height": 32, "image_width": 32, "channels": 1, "max_points": 11, "highest": 1.0}
    return config.replaced(**{key: getattr(config, key) or size for key, size in sizes.items() if key in vars(config)})


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("name", "preset"),
    [(app.name, preset) for app in all_apps().values() for preset in app.presets if preset.endswith("_paper")],
)
def test_a_paper_preset_takes_a_step(name, preset):
    app, rng = all_apps()[name], np.random.default_rng(0)
    config, task = app.presets[preset], app.task_for(app.presets[preset])
    if task.input_keys[0] not in ("image", "frames", "points") or name in ("mcnet", "scan"):
        pytest.skip("Its inputs are of its own kind, and are trained on in its own tests.")
    config = with_a_size(config)
    config = dataclasses.replace(config, train_frames=2) if "frames" in task.input_keys else config
    model, shape = trained.build_model(app, config), task.input_shape(config)
    batch = {task.input_keys[0]: rng.integers(2, size=(2, *shape), dtype=np.uint8) * 255}
    batch |= {"classes": np.eye(10, dtype="float32")[:2], "boxes": np.full((2, 2, 1, 4), 20, "float32")}
    batch |= {"points": rng.normal(size=(2, 11, 2)).astype("float32"), "presence": np.ones((2, 11), "float32")}
    before = model.get_weights()
    model.compile(build_optimizer(config), jit_compile=False)
    assert np.isfinite(model.train_on_batch({key: batch[key] for key in task.input_keys}))
    assert any((old != new).any() for old, new in zip(before, model.get_weights(), strict=False))


@pytest.mark.slow
@pytest.mark.parametrize("name", all_apps())
def test_every_preset_builds_its_model(name):
    app = all_apps()[name]
    for preset, config in app.presets.items():
        assert named_weights(trained.build_model(app, with_a_size(config))), preset
        assert set(config.inference_fields) <= vars(config).keys()
