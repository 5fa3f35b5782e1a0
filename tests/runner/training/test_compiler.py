"""The choice between XLA and a plain graph, steps in blocks, and signals while a step compiles."""

import json
import signal

import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_refused, assert_same_weights, finish, process, small, train, write_tracks

from objectwise import models
from objectwise.apps import hart, rc
from objectwise.runner import devices
from objectwise.runner.training import compiler, example_store, stretches
from objectwise.runner.training.feed import Feed

pytestmark = pytest.mark.usefixtures("optimised_graphs", "without_validation")
SETTINGS = {"preset": "superposition", "steps": 30, "adam_epsilon": 1e-3}


def compiler_of(run_dir):
    return json.loads((run_dir / "run.json").read_text())["compiler"]


@pytest.mark.parametrize("faster", ["xla", "plain"])
def test_the_faster_compiler_is_kept_for_the_run_and_the_trial_changes_no_weight(faster, tmp_path, monkeypatch):
    def timed(self, *arguments, **requests):
        stretch, seconds = original(self, *arguments, **requests), 100 + 100 * (self.stepper.xla != (winner == "xla"))
        stretch.result.terms["step_seconds"] = seconds
        return stretch

    original, winner = stretches.Stretches.take, faster
    monkeypatch.setattr(stretches.Stretches, "take", timed)
    assert train(rc.APP, tmp_path / "auto", "--checkpoint_every=7", **SETTINGS).code == 0
    assert compiler_of(tmp_path / "auto") == faster

    winner = "the other"
    monkeypatch.setattr(compiler, "Stretches", None)
    max((tmp_path / "auto/checkpoints").iterdir()).unlink()
    resumed = train(rc.APP, tmp_path / "auto", **SETTINGS).stderr
    assert ("Resuming from step 28" in resumed, f"--compiler={faster}" in resumed) == (True, True)

    monkeypatch.setattr(stretches, "_SECONDS_A_CALL", 0)  # One step in each call.
    assert train(rc.APP, tmp_path / "forced", f"--compiler={faster}", **SETTINGS).code == 0
    assert_same_weights(tmp_path / "auto", tmp_path / "forced")


def test_a_step_that_xla_fails_on_runs_without_it(tmp_path, monkeypatch):
    def objective(self, batch, noise, step):
        one = tf.strings.to_number(tf.strings.as_string(tf.minimum(step + 1, 1)))
        return {"loss": one * original(self, batch, noise, step)["loss"]}

    original = models.ReconstructionClustering.objective
    monkeypatch.setattr(models.ReconstructionClustering, "objective", objective)
    monkeypatch.setattr(compiler, "_FEWEST_STEPS", 0)
    monkeypatch.setattr(compiler, "_is_short", lambda *_: False)
    assert "XLA cannot compile this step" in train(rc.APP, tmp_path, preset="superposition").stderr
    assert compiler_of(tmp_path) == "plain"


@pytest.mark.slow
def test_a_deterministic_run_does_without_xla_where_that_has_no_such_form_of_the_step(tmp_path):
    """A process of its own, since determinism stays on. The dynamic filters' V1 has a max-pool, which is trained."""
    flags = [f"--run_dir={tmp_path}/run", f"--data={write_tracks(tmp_path / 'data', count=1)}", "--deterministic"]
    flags += small(hart.APP, "kth_paper", steps=1, clips=4, batch_size=2)
    with process(hart.APP, "train", *flags) as child:
        result = finish(child)
    assert (result.json["steps"], compiler_of(tmp_path / "run")) == (1, "plain")
    assert "XLA cannot compile this step to be deterministic" in result.stderr


def test_xla_is_refused_for_a_model_that_it_cannot_compile(tmp_path, monkeypatch):
    monkeypatch.setattr(models.Model, "supports_xla", False)
    assert_refused(train(rc.APP, tmp_path, "--compiler=xla", **SETTINGS), "--compiler=xla")


@pytest.mark.parametrize(("accumulation_steps", "in_memory"), [(1, 0), (2, 10**6)])
def test_blocks_hold_the_batches_and_the_noise_of_single_steps(accumulation_steps, in_memory, monkeypatch):
    monkeypatch.setattr(example_store, "_MOST_BYTES_IN_MEMORY", in_memory)
    others = {
        "weight": np.array(0.5, np.float32),
        "boxes": np.zeros((0, 4), np.float32),
        "seen": np.array([True, False]),
    }
    store = example_store.ExampleStore((others | {"image": np.full((2, 2, 1), x, np.uint8)} for x in range(50)), 5)
    for key, value in others.items():
        np.testing.assert_array_equal(store.read(np.array([7, 3]))[key], np.stack([value] * 2), strict=True)
    config = rc.APP.presets["superposition"]
    feed = Feed(store, config.stages()[0], config.make_model(), seed=4, batch_size=3)
    block = next(feed.blocks(range(5, 9), accumulation_steps))
    for index, single in enumerate(feed.distribute(tf.distribute.get_strategy(), range(5, 9), accumulation_steps)):
        tf.nest.map_structure(lambda x, y, index=index: np.testing.assert_array_equal(x[index], y), block, single)
        noise = tf.random.stateless_uniform((3, 4), tf.random.split(tf.constant([4, 5 + index], tf.int64), 1)[0])
        np.testing.assert_array_equal(np.reshape(single["noise"]["corruption"], (-1, 4))[:3], noise)
        assert (
            np.reshape(single["batch"]["image"], (-1, 4))[:3, 0].tolist()
            == store.batch_indices(4, 5 + index, 3).tolist()
        )
        assert np.sum(single["weight"]) == pytest.approx(1)
    assert index == 3


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_process_while_it_compiles(number, tmp_path):
    with process(rc.APP, "train", f"--run_dir={tmp_path}", *small(rc.APP, **SETTINGS)) as child:
        next(line for line in child.stderr if "Compiling" in line)
        child.send_signal(number)
        assert finish(child).code == -number
    assert train(rc.APP, tmp_path, **SETTINGS).json["steps"] == 30


@pytest.mark.parametrize(("visible", "warned"), [("0", True), ("-1", False)])
def test_a_gpu_that_tensorflow_cannot_use_is_named(visible, warned, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr("shutil.which", lambda name: name)
    devices.warn_of_unused_gpu()
    assert ("can use no GPU" in caplog.text) == warned
