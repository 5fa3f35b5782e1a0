import dataclasses

import keras
import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from helpers import assert_refused, run, write_tracks

from objectwise import models
from objectwise.apps import hart, mohart
from objectwise.data.errors import UserError
from objectwise.data.generators import forces
from objectwise.data.readers import annotations, video
from objectwise.exported import saved_model
from objectwise.exported.snapshot import named_weights
from objectwise.layers.tracking.correlation_dorsal import TemplateFilters
from objectwise.metrics import box_iou
from objectwise.models.core.noise import draw_noise
from objectwise.models.tracking import losses
from objectwise.models.tracking._hart_state import HEAD_SIZES
from objectwise.runner.tasks.tracking import inputs, scores

FRAMES = np.random.default_rng(0).integers(256, size=(2, 3, 30, 44, 3), dtype=np.uint8)
BOXES = np.array([[[4, 5, 10, 12], [20, 8, 9, 14], [12, 14, 16, 8]]] * 2, "float32")


def built(**settings):
    keras.utils.set_random_seed(0)
    model = models.Mohart(**{"glimpse_size": 8, "hidden_size": 8} | settings)
    model.build(FRAMES.shape)
    for weight in model.trainable_weights:  # Some start at 0, and would hide the rest.
        weight.assign_add(np.random.default_rng(0).normal(0, 0.2, weight.shape))
    return model


def last_boxes(model, boxes):
    return model.step(tf.constant(FRAMES[:, 1]), model.start(tf.constant(FRAMES[:, 0]), boxes)["state"])[
        "boxes"
    ].numpy()


@pytest.mark.parametrize("relations", ["none", "attention", "max_pooling", "mlp"])
def test_relations_follow_the_order_of_objects_and_absent_ones_change_nothing(relations):
    model, order = built(relations=relations), [2, 0, 1]
    found = last_boxes(model, BOXES)
    assert np.allclose(last_boxes(model, BOXES[:, order]), found[:, order], atol=1e-4) == (relations != "mlp")
    fewer = last_boxes(model, BOXES[:, :2])
    assert np.allclose(fewer, found[:, :2], atol=1e-5) == (relations == "none")
    emptied = last_boxes(model, np.where(np.array([1, 1, 0])[:, None], BOXES, [np.nan, 7, 0, 3]))
    np.testing.assert_allclose(emptied, np.pad(fewer, [(0, 0), (0, 1), (0, 0)]), atol=1e-4)


def test_a_larger_frame_about_the_same_objects_gives_the_same_boxes():
    model, frames = built(), np.pad(FRAMES, [(0, 0), (0, 0), (100, 300), (50, 200), (0, 0)], "edge")
    small = model({"frames": FRAMES, "boxes": BOXES})["boxes"]
    large = model({"frames": frames, "boxes": BOXES + np.float32([50, 100, 0, 0])})["boxes"]
    np.testing.assert_allclose(large - [50, 100, 0, 0], small, atol=0.01)
    np.testing.assert_array_equal(small[:, 0], BOXES)


def test_a_dorsal_stream_that_is_passed_in_does_what_its_name_does(tmp_path):
    named, passed = built(), built(dorsal=TemplateFilters(8, name="locate"))
    for name, weight in named_weights(passed).items():
        weight.assign(named_weights(named)[name])
    passed.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(last_boxes(loaded, BOXES), last_boxes(named, BOXES))


def test_a_box_that_keeps_growing_stops_at_the_size_of_the_frame():
    model = built()
    model.decide.weights[-1].assign(np.repeat([0, 0, 50, 0, 0, 0, 0, 0], HEAD_SIZES))
    assert last_boxes(model, np.float32([[[0, 0, 43, 29]]] * 2))[0, 0, 2:].tolist() == [44, 30]


def test_a_pretrained_v1_equals_its_convolutions_and_batch_norms_and_stays_frozen(tmp_path):
    rng, arrays = np.random.default_rng(0), {}
    for name in ("", *(f"layer1.{block}." for block in "01")):
        for index in "12" if name else "1":
            arrays[f"{name}conv{index}.weight"] = rng.normal(0, 0.05, (64, 64, 3, 3) if name else (64, 3, 7, 7))
            for part in ("weight", "bias", "running_mean", "running_var"):
                arrays[f"{name}bn{index}.{part}"] = rng.uniform(0.5, 1.5, 64)
    safetensors.numpy.save_file(arrays, tmp_path / "model.safetensors")
    model = built(v1="resnet18", dorsal="dynamic", pretrained=str(tmp_path))
    model.load_pretrained()
    picture = rng.normal(size=(8, 8, 3)).astype("float32")
    patch = np.pad(picture, [(3, 3), (3, 3), (0, 0)])[2:9, 4:11]  # PyTorch's, for row 1 and column 2.
    raw = np.einsum("hwc,fchw->f", patch, arrays["conv1.weight"])
    normed = (raw - arrays["bn1.running_mean"]) / np.sqrt(arrays["bn1.running_var"] + 1e-5)
    expected = np.maximum(normed * arrays["bn1.weight"] + arrays["bn1.bias"], 0)
    np.testing.assert_allclose(model.see.levels(picture[None])[0][0, 1, 2], expected, atol=1e-4)
    assert not [weight for weight in model.trainable_weights if "/see/" in weight.path]

    safetensors.numpy.save_file({"other": np.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="not a ResNet-18"):
        model.load_pretrained()


def test_the_losses_equal_their_equations():
    truth, attention, frame = tf.constant([[4.0, 4, 4, 4], [2, 4, 4, 4], [0, 0, 16, 8]])
    assert float(box_iou(truth, attention)) == pytest.approx(1 / 3)

    def minus_log(share):
        return -np.log((share + 0.05) / 1.05)

    assert float(losses.tracking(attention, truth)) == pytest.approx(minus_log(1 / 3) + np.log(1.5) / 2)
    assert float(losses.spatial(attention, truth, frame)) == pytest.approx(minus_log(0.5) + minus_log(7 / 8))
    logits = tf.constant([[-1.0, -1, 2, 2]] * 2)  # The object is the right half of the glimpse.
    expected = (np.logaddexp(0, -1) + np.logaddexp(0, -2)) / 2
    assert float(losses.appearance(logits, attention, truth)) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("dorsal", ["template", "dynamic"])
def test_training_scores_the_boxes_that_inference_gives(dorsal):
    model, truths = built(dorsal=dorsal, zoneout=0), np.stack([BOXES + np.float32([t, 0, 0, 0]) for t in range(3)], 1)
    truths[:, 2, 0] = 0
    batch = {"frames": tf.constant(FRAMES), "boxes": tf.constant(truths)}
    terms = model.objective(batch, draw_noise(model.noise_spec({"boxes": (3, 3, 4)}), 2, [0, 0]), 0)
    each = losses.tracking(model(batch)["boxes"], np.maximum(truths, 1e-3)).numpy() * (truths[..., 2] > 0)
    np.testing.assert_allclose(terms["tracking_loss"], each.sum((1, 2)) / 8, rtol=1e-3)


@pytest.mark.slow
def test_a_tracker_with_its_own_backbone_fits_and_survives_a_keras_file(tmp_path):
    model = models.Hart(8, keras.Sequential([keras.layers.Conv2D(4, 3, 2, "same")]), hidden_size=8, blackout_rate=0.5)
    clips = {"frames": FRAMES, "boxes": np.stack([BOXES + np.float32([t, 0, 0, 0]) for t in range(3)], 1)}
    model.compile(keras.optimizers.Adam(0.01), jit_compile=False)
    model(clips)
    model.optimizer.build(model.trainable_variables)  # Or `fit` would trace its step twice.
    history = model.fit(clips, epochs=8, verbose=0).history["loss"]
    assert history[-1] < history[0]
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(
        keras.saving.load_model(tmp_path / "model.keras")(clips)["boxes"], model(clips)["boxes"], atol=1e-4
    )


@pytest.mark.parametrize(
    ("config", "maps", "units"),
    [
        (hart.APP.presets["kitti_paper"], (14, 14, 64), 100),
        (hart.APP.presets["kth_paper"], (14, 14, 64), 100),
        (mohart.APP.presets["mot_paper"], (7, 7, 64), 128),
    ],
)
def test_paper_presets_have_the_published_sizes(config, maps, units):
    model = config.make_model()
    model.build(None)
    assert (
        model.see.compute_output_shape((None, config.glimpse_size, config.glimpse_size, 3))[1:],
        model.lstm.units,
    ) == (maps, units)


def test_the_curriculum_lengthens_clips():
    stages = hart.APP.presets["kitti_paper"].stages()
    assert [stage.transform({"": np.zeros((1, 30))})[""].shape[1] for stage in stages[:-1]] == list(range(5, 30))


def test_training_never_sees_what_is_scored(tmp_path):
    config = dataclasses.replace(hart.APP.presets["pedestrians"], train_frames=2, test_frames=3, held_out="street1")
    source = inputs.TrainingClips(write_tracks(tmp_path, count=2, length=20), config)
    assert [(one.name, source.stop(one)) for one in source.videos] == [("street0", 14)]
    names = [item.name for item in inputs.scored_windows(tmp_path, inputs.TrackingInputs().adapt(config, source))()]
    assert names[:3] == ["street0, from frame 15", "street0, from frame 18", "street1, from frame 1"]


@pytest.mark.parametrize(("name", "iou"), [("TUD-Stadtmitte", 0.584), ("KITTI-17", 0.150)])
def test_a_held_box_scores_as_it_was_measured_independently(name, iou, real_data):
    config = dataclasses.replace(hart.APP.presets["generic"], test_from=0.7)
    clips = (item.load() for item in inputs.scored_windows(real_data / "tracking" / name, config)())
    assert scores.score(lambda frames, truth: truth[:1].repeat(len(frames), 0), clips)["iou"] == pytest.approx(
        iou, abs=1e-3
    )


def test_like_discs_repel_and_unlike_ones_attract():
    places = np.array([[0.0, 0], [4, 0]])
    np.testing.assert_allclose(forces.accelerations(places, np.array([1, 1]), 1), [[-0.25, 0], [0.25, 0]])
    np.testing.assert_allclose(forces.accelerations(places, np.array([1, -1]), 0.5), [[0.5, 0], [-0.5, 0]])
    clip = forces.clip(np.random.default_rng(0), randomness=0.0)
    x, y = (clip["boxes"][..., :2] + forces.RADIUS).astype(int).clip(0, 63).transpose(2, 0, 1)
    reds = clip["frames"][np.arange(16)[:, None], y, x, 0] == 255
    assert np.mean(reds == reds[0]) > 0.9


@pytest.mark.slow
def test_predict_follows_boxes_and_writes_tracks_that_read_back(tmp_path):
    street, out = write_tracks(tmp_path, count=1, length=12) / "street0", tmp_path / "out"
    flags = ("predict", "--model=hart_generic", f"--input={street}", f"--output={out}")
    assert run(hart.APP, *flags, "--box=8,10,12,16").code == 0
    found, truth = (annotations.read(path) for path in (out / "tracks.txt", street / "gt/gt.txt"))
    assert found[0][:3] == (0, 1, (8, 10, 12, 16))
    assert float(box_iou(found[-1].box, truth[-1].box)) > 0.7
    assert len(list(video.open_videos(out / "tracks.mp4")[0].frames())) == 12

    (tmp_path / "late.txt").write_text("5,3,17,11,12,16\n6,3,1,1,5,5\n20,4,1,1,5,5")
    assert_refused(run(hart.APP, *flags, f"--boxes={tmp_path / 'late.txt'}"), "ends after 12 frames", "frame 20")
    found = annotations.read(out / "tracks.txt")
    assert [one[:2] for one in found] == [(frame, 3) for frame in range(4, 12)]
    assert float(box_iou(found[-1].box, truth[-1].box)) > 0.7
    assert_refused(run(hart.APP, *flags, "--box=200,10,5,5"), "outside its 96×48 frames")
    assert_refused(run(hart.APP, *flags, "--box=1,2,0,4"), "--box")


@pytest.mark.slow
def test_a_served_stream_gives_the_boxes_of_the_whole_clip():
    signatures = tf.saved_model.load(str(saved_model.locate("mohart_forces"))).signatures
    clip = forces.clip(np.random.default_rng(0))
    whole = signatures["serving_default"](frames=clip["frames"][None], boxes=clip["boxes"][:1])
    outputs = signatures["start"](frame=clip["frames"][:1], boxes=clip["boxes"][:1])
    for frame in clip["frames"][1:]:
        outputs = signatures["step"](frame=frame[None], state=outputs["state"])
    np.testing.assert_allclose(outputs["boxes"], whole["boxes"][:, -1], atol=1e-3)
