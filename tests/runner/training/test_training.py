"""The runner's own features, on small models."""

import dataclasses
import json
import math

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    assert_refused,
    assert_same_weights,
    run,
    save_image,
    train,
    weights,
    write_labelled_folder,
)

from objectwise import exported, models
from objectwise.apps import rc, slot_attention
from objectwise.runner import App, Stage
from objectwise.runner.tasks.segmentation.collapse import CollapseCheck
from objectwise.runner.training import checkpoints
from objectwise.runner.training.cluster import Cluster
from objectwise.runner.training.example_store import ExampleStore
from objectwise.runner.training.optimizers import Schedule
from objectwise.runner.training.stepper import Stepper

QUICK = {"preset": "superposition", "restarts": 1}


class TwoLosses(models.ReconstructionClustering):
    """Each bias has a loss of its own, whose gradient is known. Python runs inside it, as XLA would not allow."""

    supports_xla = False

    def objective(self, batch, noise, step):
        brightest = tf.numpy_function(lambda x: x.max(axis=(1, 2, 3)).astype("float32"), [batch["image"]], tf.float32)
        both = self.autoencoder.encoder.bias[0] + self.autoencoder.decoder.bias[0]
        return {"loss": tf.reshape(brightest, [-1]) * both, "other": -tf.ones_like(noise["corruption"][:, 0]) * both}

    def variable_groups(self):
        return {"loss": [self.autoencoder.encoder.bias], "other": [self.autoencoder.decoder.bias]}


@dataclasses.dataclass(frozen=True)
class TwoLossesConfig(rc.RcConfig):
    def make_model(self, **keras_arguments):
        return TwoLosses(hidden_size=2, iterations=1, **keras_arguments)

    def for_group(self, loss_name):
        return dataclasses.replace(self, learning_rate=0.5) if loss_name == "other" else self

    def stages(self):
        dimmed = Stage(2, "superposition", "single_objects", lambda batch: {"image": batch["image"] // 255})
        return dimmed, Stage(self.steps, "superposition", "pairs")


def test_groups_of_variables_stages_and_no_xla(tmp_path):
    settings = vars(rc.APP.presets["superposition"]) | {"optimizer": "sgd", "learning_rate": 1.0, "decay": "none"}
    app = App("toy", "", rc.APP.task_name, {"toy": TwoLossesConfig(**settings)})
    assert train(app, tmp_path, steps=5).code == 0
    assert weights(tmp_path)["autoencoder/encoder/bias"][0] == pytest.approx(-(2 * 1 + 3 * 255))
    assert weights(tmp_path)["autoencoder/decoder/bias"][0] == pytest.approx(5 * 0.5)


def test_clipping_follows_the_sum_over_replicas():
    class Linear(models.Model):
        def build(self, _):
            self.weight = self.add_weight(shape=(2,), initializer="zeros", name="weight")

        def objective(self, batch, noise, step):
            return {"loss": tf.reduce_sum(batch * self.weight, axis=1)}

        def endpoints(self):
            return {}

    strategy = Cluster("mirrored").strategy
    with strategy.scope():
        model = Linear()
        model.build(None)
    gradients = tf.constant([[3.0, 0.0], [0.0, 4.0]])
    inputs = strategy.experimental_distribute_values_from_function(
        lambda c: {"batch": gradients[c.replica_id_in_sync_group][None, None], "noise": {}, "weight": tf.ones((1, 1))}
    )
    Stepper(model, rc.RcConfig(optimizer="sgd", learning_rate=1.0, clip_norm=1.0), strategy).step(inputs, 0)
    np.testing.assert_allclose(model.weight.numpy(), [-0.6, -0.8], rtol=1e-6)


def test_float16_lowers_its_loss_scale_and_loses_no_step(tmp_path, monkeypatch):
    monkeypatch.setattr("objectwise.runner.training.stepper._FIRST_LOSS_SCALE", 2.0**24)
    settings = QUICK | {"optimizer": "sgd", "learning_rate": 0.1, "batch_size": 1}
    for precision in ("float32", "mixed_float16"):
        assert train(rc.APP, tmp_path / precision, f"--precision={precision}", **settings).code == 0
    assert checkpoints.latest(tmp_path / "mixed_float16/checkpoints").progress.loss_scale < 2**20
    assert_same_weights(tmp_path / "float32", tmp_path / "mixed_float16", 5e-3)


def test_schedules():
    paper = Schedule(slot_attention.APP.presets["clevr6_paper"])
    np.testing.assert_allclose([paper(4999), paper(200_000)], [2e-4 * 0.5**0.04999, 1e-4], rtol=1e-5)
    assert float(Schedule(rc.RcConfig(steps=100, learning_rate=2.0))(25)) == pytest.approx(1 + math.sqrt(0.5))


def test_each_epoch_shows_each_training_example_once_and_no_held_out_one():
    spool = ExampleStore(({"image": np.array([index])} for index in range(200)), held_out_limit=50)
    seen = np.concatenate([spool.read(spool.batch_indices(1, step, 8))["image"][:, 0] for step in range(45)])
    assert sorted([*seen[:180], *spool.held_out]) == sorted([*seen[180:], *spool.held_out]) == list(range(200))
    assert (seen[:180] != seen[180:]).any()


def test_patience_stops_early_with_the_best_weights(tmp_path, monkeypatch):
    losses = iter([3.0, 1.0, 2.0, 1.5])
    monkeypatch.setattr("objectwise.runner.training.loop.Loop._held_out_loss", lambda *_: next(losses))
    result = train(
        rc.APP, tmp_path, "--checkpoint_every=1", preset="bars_paper", steps=50, validate_every=1, patience=2
    )
    assert result.json["steps"] == 4
    best = checkpoints.Checkpoint.decode((tmp_path / "checkpoints/step-00000002.npz").read_bytes())
    np.testing.assert_equal(weights(tmp_path), best.under("model/"))


def test_labels_never_reach_training_and_changed_images_are_noticed(tmp_path):
    data = write_labelled_folder(tmp_path / "data")
    (data / "masks/0.png").write_text("not even an image")
    assert train(rc.APP, tmp_path / "run", f"--data={data}", preset="general", steps=1).code == 0
    (data / "images/0.png").unlink()
    assert_refused(
        train(rc.APP, tmp_path / "run", f"--data={data}", preset="general", steps=1), "data was", "5 examples"
    )


def test_the_general_preset_takes_its_shape_from_the_images(tmp_path):
    for index, shape in enumerate([(200, 300), (400, 600, 3), (100, 150), (90, 30), (20, 90)]):
        save_image(tmp_path / f"data/{index}.png", np.zeros(shape, np.uint8))
    result = run(
        rc.APP, "train", f"--run_dir={tmp_path}/run", f"--data={tmp_path}/data", "--steps=1", "--config.max_pixels=96"
    )
    assert "slots have collapsed: one slot takes everything" in result.stderr
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert (record["preset"], record["input_shape"]) == ("general", [8, 12, 1])


@pytest.mark.parametrize(
    ("masks", "slots", "warning"), [("split", "apart", ""), ("even", "apart", "alike"), ("split", "same", "alike")]
)
def test_slots_that_are_alike_get_a_warning(masks, slots, warning):
    check = CollapseCheck()
    for _ in range(4):
        check.add(np.eye(4)[:, None] + 1e3 * (masks == "even"), np.eye(4) + 1e4 * (slots == "same"))
    assert [warning in text and "--seed" in text for text in check.warnings()] == [True] * bool(warning)


def test_init_from_fine_tunes_a_shipped_model_on_the_users_images(tmp_path):
    data = write_labelled_folder(tmp_path / "data")
    flags = ["--init_from=rc_bars", f"--data={data}", "--steps=2"]
    assert run(rc.APP, "train", f"--run_dir={tmp_path}/run", *flags).code == 0
    change = (
        weights(tmp_path / "run")["autoencoder/decoder/kernel"] - exported.load("rc_bars").autoencoder.decoder.kernel
    )
    assert 0 < float(keras.ops.max(abs(change))) < 0.01
    assert_refused(
        run(rc.APP, "train", f"--run_dir={tmp_path}/new", *flags, "--config.hidden_size=7"), "rc_bars", "needs"
    )


def test_a_preset_without_a_data_set_asks_for_one(tmp_path):
    assert_refused(train(slot_attention.APP, tmp_path, preset="clevr6_paper"), "--data")
