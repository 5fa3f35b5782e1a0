"""The backbone's weights, and the models of photographs as Keras models."""

from http.server import BaseHTTPRequestHandler

import keras
import numpy as np
import pytest
import tensorflow as tf
from random_dinov2 import write_dinov2
from serving_stand_in import serving_http

from objectwise import models
from objectwise.data import hub
from objectwise.data.errors import UserError
from objectwise.models.segmentation.photos import _following, packing, rasters


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return str(write_dinov2(tmp_path_factory.mktemp("dinov2") / "tiny", registers=2))


@pytest.mark.slow
@pytest.mark.usefixtures("real_backbone")
def test_dinov2_equals_the_reference(real_data):
    reference = np.load(real_data / "dinov2_small_reference.npz")
    found = models.pretrained_dinov2()(reference["image"][None] / np.float32(255))["tokens"][0]
    np.testing.assert_allclose(found, reference["tokens"], atol=1e-3)


def test_missing_or_damaged_weights_name_the_cure(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError, match=r"DIR/facebook/dinov2-base/, and set OBJECTWISE_WEIGHTS=DIR"):
        models.pretrained_dinov2("facebook/dinov2-base")
    folder = write_dinov2(tmp_path / "own")
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(UserError, match=r"model\.safetensors: damaged"):
        models.pretrained_dinov2(folder)
    (folder / "config.json").write_text('{"model_type": "vit"}')
    with pytest.raises(UserError, match="is not of a small, base or large DINOv2"):
        models.pretrained_dinov2(folder)


@pytest.mark.parametrize("repository", ["facebook/dinov2-small", "timm/resnet18.a1_in1k"])
def test_a_download_is_of_one_revision_and_names_the_cure_if_it_keeps_breaking(repository, tmp_path, monkeypatch):
    asked, revision = [], hub.REVISIONS[repository]

    class BreaksOff(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for header in {"X-Repo-Commit": revision, "ETag": '"abc"', "Content-Length": "1000"}.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            asked.append(self.path)
            self.do_HEAD()

    monkeypatch.delenv("OBJECTWISE_WEIGHTS")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda _: None)  # Between its tries.
    with serving_http(BreaksOff) as address:
        template = f"http://{address}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        settings = {"ENDPOINT": f"http://{address}", "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}
        for name, value in (settings | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_DISABLE_TELEMETRY": True}).items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        with pytest.raises(UserError, match=f"tree/{revision} into DIR/{repository}/, and set OBJECTWISE_WEIGHTS=DIR"):
            hub.read_weights(repository)
    assert set(asked) == {f"/{repository}/resolve/{revision}/model.safetensors"}


def test_the_backbone_in_a_users_model_is_frozen_and_takes_uint8_of_any_size(backbone, tmp_path):
    def users_model(dtype, **arguments):
        image = keras.Input((None, None, 3), dtype=dtype)
        features = models.pretrained_dinov2(backbone, **arguments)(image)["features"]
        return keras.Model(image, keras.layers.Dense(1, kernel_initializer="ones")(features))

    floats, integers = users_model("float32"), users_model("uint8")
    for height, width in ((28, 42), (45, 14), (30, 30)):
        pixels = np.random.default_rng(0).integers(256, size=(2, height, width, 3), dtype=np.uint8)
        expected = floats(pixels / np.float32(255))
        assert expected.shape == (2, height // 14, width // 14, 1)
        np.testing.assert_allclose(floats(pixels), expected, atol=1e-4)
        np.testing.assert_allclose(integers.predict_on_batch(pixels), expected, atol=1e-4)
    integers.save(tmp_path / "model.keras")
    for model in (integers, keras.saving.load_model(tmp_path / "model.keras")):
        assert [weight.name for weight in model.trainable_weights] == ["kernel", "bias"]
    assert not users_model("uint8", trainable=True).non_trainable_weights
    for wrong in (pixels[:, :13], np.zeros((1, 28, 28, 4))):
        with pytest.raises(ValueError, match="RGB or grey images of at least 14 pixels a side"):
            floats.layers[1](wrong)


def test_a_keras_file_refuses_a_backbone_that_has_changed(tmp_path):
    model = models.Affinity(backbone=write_dinov2(tmp_path / "first"))
    model.build((None, None, None, 3))
    model.save(tmp_path / "model.keras")
    other = write_dinov2(tmp_path / "other", registers=1)
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    loaded.pretrained.source = str(other)
    with pytest.raises(UserError, match="not the backbone that this model was fitted to"):
        loaded(np.zeros((1, 28, 28, 3), np.uint8))


def test_objects_are_the_side_that_gets_attention_whatever_the_first_direction(backbone):
    rng = np.random.default_rng(0)
    sides, axis = rng.choice([-1.0, 1], (8, 16)), rng.normal(size=32)
    batch = {
        "image": np.zeros((8, 1, 1, 3), np.uint8),
        "features": (3 + sides[..., None] * axis + rng.normal(size=(8, 16, 32))).astype("float32"),
        "salience": (0.5 * sides + rng.normal(size=sides.shape)).astype("float32"),
        "patch_label": np.full(sides.shape, 255, np.uint8),
    }
    model = models.Affinity(patches=16, hidden_size=2, backbone=backbone)
    model.build((None, None, None, 3))
    model.centre.assign(batch["features"].mean((0, 1)))
    model.compile(keras.optimizers.Adam(3e-3), jit_compile=False)
    model.train_on_batch(batch)
    for lean in (-0.02, 0, 0.02):
        model.direction.assign(lean * axis + rng.normal(0, 0.05, 32))
        for variable in (model.optimizer.iterations, *model.optimizer.variables[2:]):  # All but the learning rate.
            variable.assign(tf.zeros_like(variable))
        for _ in range(80):
            model.train_on_batch(batch)
        assert np.corrcoef(model.direction.numpy(), axis)[0, 1] > 0.8


def test_masks_move_to_the_edge_between_colours():
    side = 4 * rasters.FINE
    is_right = np.tile(np.arange(side) >= side // 2 + 2, (side, 1))  # A third of a patch beside the patches' border.
    pixels = is_right[None, ..., None].repeat(3, -1).astype("float32")
    masks = rasters.follow_edges(tf.one_hot([[[0, 0, 2, 2]] * 4], 4), pixels)
    np.testing.assert_array_equal(np.argmax(masks[0], -1), 2 * is_right)
    np.testing.assert_allclose(np.sum(masks, -1), 1, atol=1e-5)


def patches_of(kinds):
    return _following.Patches(
        None, tf.one_hot(kinds[None], 4), tf.constant(np.where(kinds, 4.0, -4.0)[None], "float32")
    )


def test_identities_last_and_a_new_object_gets_a_new_one_even_in_a_used_slot():
    def frame(*blocks):
        kinds, groups = np.zeros((2, 6, 40), "int32")
        for group, (kind, column) in enumerate(blocks, 1):
            kinds[1:5, column : column + 3], groups[1:5, column : column + 3] = kind, group
        return patches_of(kinds), groups[None]

    def identity_at(column):
        return int(memory.identities[0, np.argmax(memory.shares[0, -1, 2 * 40 + column + 1])])

    memory = _following.from_groups(*frame((1, 0)), num_slots=3)
    memory = _following.advance(memory, *frame((1, 30), (1, 1)))  # One of the same kind enters far away.
    assert (identity_at(1), identity_at(30), identity_at(15)) == (1, 2, 0)
    for column in range(2, 9):  # It leaves again.
        memory = _following.advance(memory, *frame((1, column)))
    memory = _following.advance(memory, *frame((2, 22), (1, 9)))
    assert (identity_at(9), identity_at(22)) == (1, 3)


@pytest.mark.parametrize(("width", "num_slots"), [(768, 32), (5, 2)])
def test_packing_keeps_directions_and_shares_in_whole_numbers(width, num_slots):
    vectors = tf.nn.l2_normalize(tf.random.stateless_normal((50, width), (0, 0)), -1)
    shares = tf.nn.softmax(5 * tf.random.stateless_normal((50, num_slots), (0, 1)))
    rows = packing.pack(vectors, shares)
    assert rows.shape == (50, packing.row_length(width, num_slots))
    np.testing.assert_array_equal(rows, np.round(rows).clip(0, 2**24 - 1))
    found = packing.unpack(rows, width, num_slots)
    assert np.sum(found[0] * vectors, axis=-1).min() > 0.97
    np.testing.assert_allclose(found[1], shares, atol=0.002)
    np.testing.assert_array_equal(packing.pack(*found), rows)  # So the first frame's memory does not wear.


def test_top_k_decodes_each_patch_from_that_many_slots(backbone):
    model = models.Dinosaur(4, 9, slot_size=8, encoder_size=8, hidden_size=8, top_k=2, backbone=backbone)
    model.build((None, None, None, 3))
    features, noise = tf.random.stateless_normal((1, 9, 16), (0, 0)), tf.random.stateless_normal((1, 4, 8), (0, 1))
    assert (np.count_nonzero(model.reconstruct(features, noise)["masks"], axis=-1) == 2).all()
    model.top_k = 0
    found = model.reconstruct(features, noise)
    decoded = model.decoder(found["slots"][:, :, None] + model.places)  # [B,K,N,C+1], as the paper has it.
    expected = tf.reduce_sum(tf.nn.softmax(decoded[..., -1:], axis=1) * decoded[..., :-1], axis=1)
    np.testing.assert_allclose(found["features"], expected, atol=1e-5)


def test_attention_masks_do_not_depend_on_the_decoder(backbone):
    model = models.Dinosaur(4, 9, slot_size=8, encoder_size=8, hidden_size=8, attention_masks=True, backbone=backbone)
    model.build((None, None, None, 3))
    image = tf.random.stateless_uniform((1, 20, 30, 3), (0, 0))
    before = model.split(image)["masks"]
    model.places.assign(model.places + 5)
    np.testing.assert_array_equal(model.split(image)["masks"], before)
    model.attention_masks = False
    assert np.abs(model.split(image)["masks"] - before).max() > 0.01


def test_losses_on_samples_that_cover_the_patches_average_to_the_whole_loss(backbone):
    model = models.Dinosaur(4, 9, slot_size=8, encoder_size=8, hidden_size=8, smooth_places=True, backbone=backbone)
    model.build((None, None, None, 3))
    batch = {"features": tf.repeat(tf.random.stateless_normal((1, 9, 16), (0, 0)), 3, axis=0)}
    noise = {"slots": tf.repeat(tf.random.stateless_normal((1, 4, 8), (0, 1)), 3, axis=0)}
    whole = model.objective(batch, noise, 0)["loss"][0]
    model.scored_patches = 3
    thirds = model.objective(batch, noise | {"patches": tf.tile(tf.eye(3), (1, 3))}, 0)["loss"]
    assert np.std(thirds) > 0.01
    np.testing.assert_allclose(np.mean(thirds), whole, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "sizes"), [(models.Affinity, {}), (models.Dinosaur, {"slot_size": 8, "encoder_size": 8})]
)
def test_it_fits_and_survives_a_keras_file_that_holds_no_backbone(kind, sizes, backbone, tmp_path):
    model = kind(num_slots=4, patches=16, hidden_size=8, backbone=backbone, **sizes)
    images = np.random.default_rng(0).integers(256, size=(4, 3, 5, 3), dtype=np.uint8).repeat(9, 1).repeat(9, 2)
    model.compile(keras.optimizers.Adam(1e-2), jit_compile=False)
    model.build(images.shape)
    batch = model.patch_inputs({"image": tf.constant(images)})
    noise = {name: tf.random.stateless_uniform((4, *x.shape), (0, 0)) for name, x in model.noise_spec({}).items()}
    # Affinity's other terms are of centred features, so they fall only once the centre has settled.
    term = "centre_loss" if kind is models.Affinity else "loss"
    before = np.mean(model.objective(batch, noise, 0)[term])
    model.fit(images, epochs=8, verbose=0)
    assert np.mean(model.objective(batch, noise, 0)[term]) < before
    assert not any("dinov2" in weight.path for weight in model.weights)
    model.save(tmp_path / "model.keras")
    found, again = model(images), keras.saving.load_model(tmp_path / "model.keras")(images)
    assert (found["masks"].shape, found["boxes"].shape) == ((4, 4, 27, 45), (4, 4, 4))
    np.testing.assert_allclose(found["masks"], again["masks"], atol=1e-6)
    np.testing.assert_array_equal(found["segmentation"], np.argmax(found["masks"], axis=1))
