"""The backbone's weights, and the models of photographs as Keras models."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from random_dinov2 import write_dinov2

from objectwise import models
from objectwise.data.errors import UserError
from objectwise.models.segmentation.photos import _following, _pixels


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


def test_masks_move_to_the_edge_between_colours():
    side = 4 * _pixels.FINE
    is_right = np.tile(np.arange(side) >= side // 2 + 2, (side, 1))  # A third of a patch beside the patches' border.
    pixels = is_right[None, ..., None].repeat(3, -1).astype("float32")
    masks = _pixels.follow_edges(tf.one_hot([[[0, 0, 2, 2]] * 4], 4), pixels)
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
