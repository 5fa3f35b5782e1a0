import dataclasses
import functools
import itertools
import math

import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers import scenes, write_digits
from scipy import ndimage

from objectwise.apps import all_apps
from objectwise.data import builders, catalog
from objectwise.data.errors import UserError
from objectwise.data.generators import balls, dsprites, generated, sprites, textures
from objectwise.data.readers import mnist, multi_object
from objectwise.runner import ImageConfig

OBJECTS = {"shapes": 3, "bars": 12, "corners": 5, "superposition": 2, "mnist_shape": 2, "three_digits": 3}
OBJECTS |= {"tetrominoes": 3, "small_shapes": 3, "beads": 3}
SPRITES = {"sprites": [1], "multi_dsprites": [2, 3, 4, 5], "multi_dsprites_binarized": [2, 3]}
SPRITES["multi_dsprites_colored"] = [1, 2, 3, 4]


@pytest.mark.parametrize("name", generated.SETS)
def test_builders_hold_the_generated_scenes_with_consistent_truth(name, fake_mnist, tmp_path):
    splits = tuple(split for split in generated.SETS[name].splits if not split.startswith(("train", "validation")))
    options = {"config": builders.scene_config(splits=splits, count=5), "mnist_dir": fake_mnist, "data_dir": tmp_path}
    builder = tfds.builder(f"objectwise_{name}", **options)
    builder.download_and_prepare()
    for split in splits:
        stored = list(builder.as_dataset(split).as_numpy_iterator())
        drawn = itertools.islice(generated.generate(name, split, mnist_dir=fake_mnist), 5)
        for scene, again in zip(stored, drawn, strict=True):
            np.testing.assert_equal(scene, again)
            if name not in OBJECTS:  # Whose truth follows other rules.
                continue
            masks = scene["masks"]
            assert len(masks) == len(scene["x"]) == {"single_objects": 1, "more_objects": 4}.get(split, OBJECTS[name])
            np.testing.assert_array_equal(scene["image"].any(-1), masks.any(0))
            np.testing.assert_array_equal(
                scene["label"], np.choose(masks.sum(0).clip(0, 2), [0, masks.argmax(0) + 1, 255])
            )


@pytest.mark.parametrize("name", SPRITES)
def test_later_sprites_hide_earlier_ones(name):
    drawn = scenes(name, 60)
    assert sorted({len(scene["masks"]) for scene in drawn}) == SPRITES[name]
    for scene in drawn:
        masks, covered = scene["masks"], scene["masks"].any(0)
        np.testing.assert_array_equal(scene["label"], covered * (len(masks) - masks[::-1].argmax(0)))
        np.testing.assert_allclose(
            scene["image"][covered], 255 * scene["color"][scene["label"][covered] - 1], atol=0.51
        )
        assert len(np.unique(scene["image"][~covered], axis=0)) == 1
        centres = [ndimage.center_of_mass(mask) for mask in masks]
        np.testing.assert_allclose(np.add(centres, 0.5), np.stack([scene["y"], scene["x"]], axis=1), atol=0.75)


def test_sprites_have_their_areas_and_turn_anticlockwise():
    def mask(shape, scale=1.0, orientation=0.0):
        return dsprites.Sprite(shape, scale, orientation, 32, 32, None).mask()

    assert [mask(0, 1, 0.3).sum(), mask(1).sum(), mask(1, 0.5, 0.3).sum()] == pytest.approx([392, 308, 77], rel=0.05)
    np.testing.assert_array_equal(mask(2, orientation=np.pi / 2), np.rot90(mask(2)))
    assert all(np.ptp(scene["color"], axis=0).max() == 0 for scene in scenes("multi_dsprites", 9, "one_color"))


@pytest.mark.parametrize(("name", "shapes"), [("tetrominoes", sprites.T_PIECES), ("multi_dsprites", [2])])
def test_the_withheld_pair_is_in_every_scene_of_one_split_and_none_of_the_other(name, shapes):
    def pairs(split):
        draw, rng = generated.SETS[name].splits[split].draw, np.random.default_rng(0)
        for scene in (draw(rng, index, None) for index in range(60)):
            yield np.isin(scene["shape"], shapes), (scene["color"].round() == (0, 1, 0)).all(axis=1)

    assert all((shape & green).any() for shape, green in pairs("withheld"))
    shape, green = map(np.concatenate, zip(*pairs("train_but_withheld"), strict=True))
    assert (shape.any(), green.any(), (shape & green).any()) == (True, True, False)


def test_beads_often_touch_and_never_overlap():
    drawn = scenes("beads", 200)
    assert all(scene["masks"].sum(axis=0).max() == 1 for scene in drawn)
    assert np.mean([ndimage.label(scene["label"])[1] < 3 for scene in drawn]) > 0.5


def test_two_tone_sprites_have_two_colours_on_a_gradient():
    for scene in scenes("two_tone_sprites", 20):
        assert scene["image"].shape == (64, 96, 3)
        assert len(np.unique(scene["image"][scene["masks"][-1]], axis=0)) == 2
        assert len(np.unique(scene["image"][scene["label"] == 0], axis=0)) > 10


@pytest.mark.parametrize("name", ["moving_sprites", "flying_shapes", "flying_mnist"])
def test_flying_objects_stay_whole_and_move_at_most_two_pixels(name, fake_mnist):
    for clip in itertools.islice(generated.generate(name, "test", mnist_dir=fake_mnist), 5):
        areas, moves = clip["masks"].sum(axis=(2, 3)), np.diff([clip["x"], clip["y"]])
        np.testing.assert_allclose(areas, areas[:, :1] + 0 * areas, rtol=0.2 * (name == "moving_sprites"))
        assert 0 < abs(moves).max() <= 2
        np.testing.assert_array_equal(clip["label"] > 0, clip["masks"].any(axis=0))


def test_a_collision_keeps_energy_and_momentum():
    masses, start = np.array([1.0, 6.0]), np.array([20 + 30j, 36 + 33j])
    _, velocities, collisions = balls.simulate(start, np.array([2 + 0j, -0.5]), np.array([5.1, 6.4]), masses, 5)
    np.testing.assert_array_equal(collisions[1:], abs(np.diff(velocities[:, 0])) > 0)
    assert collisions.sum() == 1
    np.testing.assert_allclose(velocities @ masses, -1, atol=1e-9)
    np.testing.assert_allclose(abs(velocities) ** 2 @ masses, 5.5)


def test_balls_stay_in_their_box_and_a_curtain_hides_them():
    for clip in scenes("balls", 5):
        np.testing.assert_allclose(clip["masks"].sum(axis=(2, 3)).T / np.take([82, 129], clip["shape"]), 1, atol=0.15)
        np.testing.assert_array_equal(clip["frames"][..., 0] > 0, clip["masks"].any(axis=0))
    assert all((clip["masks"].any(axis=0) > (clip["label"] > 0)).any() for clip in scenes("balls_curtain", 2))


def test_each_layer_of_textured_digits_shows_a_texture_of_its_own(fake_mnist):
    crops = np.lib.stride_tricks.sliding_window_view(textures.TEXTURES, (28, 28), axis=(1, 2))
    for scene in itertools.islice(generated.generate("textured_mnist2", "test", mnist_dir=fake_mnist), 3):
        errors = [abs(crops - scene["image"][..., 0] / 255)[..., scene["label"] == n].max(axis=-1) for n in range(3)]
        assert max(error.min() for error in errors) < 0.105
        assert len({error.min(axis=(1, 2)).argmin() for error in errors}) == 3
        assert scene["classes"][scene["shape"]].min() >= 0.5 == scene["classes"].sum() / 2


def test_superposition_loads_by_name_with_all_pairs_and_no_test_split(tmp_path):
    splits = tfds.load("objectwise_superposition", data_dir=tmp_path)
    assert list(splits) == ["pairs"]
    assert len({tuple(scene["shape"]) for scene in splits["pairs"].as_numpy_iterator()}) == 120
    assert len(tfds.load("objectwise_superposition/single_objects", split="single_objects", data_dir=tmp_path)) == 16


def test_splits_share_no_image_even_where_chance_would_repeat_one(monkeypatch):
    few = dataclasses.replace(generated.SETS["shapes"].splits["single_objects"], size=300)
    monkeypatch.setitem(
        generated.SETS, "few", generated.GeneratedSet("", dict.fromkeys(generated.DISJOINT_SPLITS, few))
    )
    images = [{s["image"].tobytes() for s in generated.generate("few", split)} for split in generated.DISJOINT_SPLITS]
    assert not any(a & b for a, b in itertools.combinations(images, 2))


def test_the_seed_changes_the_scenes():
    assert (next(generated.generate("shapes", "test", seed=1))["image"] != scenes("shapes", 1)[0]["image"]).any()


def test_an_interrupted_preparation_leaves_no_data_set(monkeypatch, tmp_path):
    def breaking(*_):
        yield from scenes_before
        raise KeyboardInterrupt

    scenes_before, config = scenes("bars", 2), builders.scene_config(splits=("test",), count=4)
    with monkeypatch.context() as patch:
        patch.setattr(generated, "generate", breaking)
        with pytest.raises(KeyboardInterrupt):
            builders.ObjectwiseBars(config=config, data_dir=tmp_path).download_and_prepare()
    builder = builders.ObjectwiseBars(config=config, data_dir=tmp_path)
    assert not builder.is_prepared()
    builder.download_and_prepare()
    assert len(list(builder.as_dataset("test"))) == 4


def test_other_digits_are_prepared_apart(fake_mnist, tmp_path):
    folders = (fake_mnist, write_digits(tmp_path, seed=1))
    assert len({builders.ObjectwiseThreeDigits(mnist_dir=folder).data_dir for folder in folders}) == 2


def test_missing_mnist_says_how_to_get_it(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(tfds, "load", offline)
    with pytest.raises(UserError, match=r"train-images-idx3-ubyte\.gz.*--mnist_dir"):
        mnist.load_digits("test")


def test_our_tetrominoes_are_those_of_the_original_records(real_data):
    assert len(sprites.TETROMINOES) == 19
    for record in multi_object.read(real_data / "tetrominoes/tetrominoes_mini.tfrecords"):
        for mask in record["masks"][1:]:
            piece = (record["image"].max(-1) * mask)[mask.any(1)][:, mask.any(0)]
            assert any(piece.shape == ours.shape and (piece == ours).all() for ours in sprites.TETROMINOES)


def test_no_preset_shrinks_its_own_data_unasked(fake_mnist):
    @functools.cache
    def pixels(name):
        dataset = catalog.SETS[name]
        first = next(dataset.examples(min(dataset.sizes), 0, fake_mnist))
        return math.prod(first[dataset.input_key].shape[-3:-1])

    for app in all_apps().values():
        for name, config in app.presets.items():
            if isinstance(config, ImageConfig) and not config.image_height and not name.endswith("_paper"):
                assert not config.dataset or pixels(config.dataset) <= config.max_pixels, (app.name, name)
