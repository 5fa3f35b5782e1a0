"""`tally_general` and the default model, on pictures that are unlike the generated scenes."""

import csv
import importlib.resources
import io
import json

import numpy as np
import pytest
import tensorflow as tf
import tifffile
from helpers import assert_refused, run, save_image, train, weights
from PIL import Image
from scipy import ndimage
from skimage import data, draw
from sklearn.datasets import load_sample_image

import objectwise
from objectwise import exported
from objectwise.apps import _by_model, tally
from objectwise.metrics.overlaps import Overlaps, mean_best_overlap
from objectwise.runner.tasks.instances import _self_labels

pytestmark = [pytest.mark.usefixtures("optimised_graphs"), pytest.mark.filterwarnings("ignore::UserWarning")]
NUCLEI = np.asarray(Image.open(importlib.resources.files("objectwise.apps") / "nuclei.png"))


@pytest.fixture(scope="module")
def model(optimised_graphs):
    return objectwise.load("tally_general")


def photographed(label):
    grey = ndimage.gaussian_filter(40 + 140.0 * (label > 0), 0.7) + np.random.default_rng(0).normal(0, 4, label.shape)
    return grey.clip(0, 255).astype(np.uint8)


def pairs(diameter, rows=2):
    """Returns the label of discs that overlap two by two."""
    label = np.zeros((rows * 2 * diameter, rows * 3 * diameter), np.int32)
    for number, (row, column, side) in enumerate(np.ndindex(rows, rows, 2), 1):
        label[draw.disk(((2 * row + 1) * diameter, (3 * column + 1 + 0.9 * side) * diameter), diameter / 2)] = number
    return label


def assert_found(result, label):
    assert result.count == len(np.unique(label)) - 1
    assert mean_best_overlap(Overlaps.of(label, result.segmentation)) > 0.75


@pytest.mark.parametrize(("diameter", "rows"), [(7, 6), (14, 13), (45, 2), (160, 1)])
@pytest.mark.parametrize("dark", [False, True])
def test_it_separates_touching_objects_of_any_size(model, diameter, rows, dark):
    label = pairs(diameter, rows)
    assert_found(model(photographed(label) ^ np.uint8(255 * dark)), label)


def test_it_finds_mixed_sizes(model):
    small, large = pairs(12, 8), pairs(96, 1)
    label = np.concatenate([small, (large + small.max()) * (large > 0)])
    assert_found(model(photographed(label)), label)


def test_an_empty_picture_and_noise_have_no_objects(model):
    rng, ramp = np.random.default_rng(0), np.add.outer(np.arange(200), np.arange(260)) / 9
    blank = [np.zeros((1, 1)), np.full((90, 70), 255), ramp, rng.normal(20 + ramp, 3), rng.poisson(2, (300, 300))]
    blank += [rng.normal(200 - np.add.outer(*[np.linspace(-7, 5, 300) ** 2] * 2), 2)]  # A vignette.
    noise = [rng.integers(256, size=shape) for shape in ((256, 256), (180, 400, 3), (2, 500))]
    assert [model(x.astype(np.uint8)).count for x in blank + noise] == [0] * 9


def test_a_dim_16_bit_picture_gives_what_the_plain_one_does(model):
    label = pairs(20)
    assert_found(model(photographed(label).astype(np.uint16) + 33_000), label)


@pytest.mark.slow
def test_settings_choose_the_size_and_the_doubt_but_tiles_change_nothing(model):
    picture = np.tile(NUCLEI, (2, 2))[:600, :500]
    usual = model(picture)
    np.testing.assert_array_equal(objectwise.load("tally_general", tile=100)(picture).segmentation, usual.segmentation)
    strict = objectwise.load(threshold=0.9)(picture)
    assert 0 < strict.count < usual.count
    assert min(found.score for found in strict.objects) > 0.9
    assert objectwise.load("tally_general", diameter=300)(picture).count < usual.count / 4


@pytest.mark.slow
def test_the_saved_model_gives_what_predict_does_at_any_size(model):
    pictures, files = [NUCLEI, photographed(pairs(14, 13)), np.zeros((5, 9), np.uint8)], []
    for picture in pictures:
        Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
        files.append(file.getvalue())
    served = tf.saved_model.load(str(exported.locate("tally_general"))).signatures["objects_from_bytes"]
    found = {key: value.numpy() for key, value in served(image_bytes=files).items()}
    for index, result in enumerate(model(pictures)):
        assert found["count"][index] == result.count
        labels = np.asarray(Image.open(io.BytesIO(found["labels_png_bytes"][index])))
        assert np.mean(labels == result.segmentation) > 0.999
        np.testing.assert_allclose(found["boxes"][index, : result.count], np.reshape(result.boxes, (-1, 4)), atol=1)


def command(capsys, name, *arguments):
    with pytest.raises(SystemExit) as stop:
        _by_model.main(name, arguments)
    printed = capsys.readouterr()
    assert not stop.value.code, printed.err
    return printed.out


def counts(output):
    with (output / "counts.csv").open(newline="") as file:
        return {row["image"]: row for row in csv.DictReader(file)}


class TestTheDefault:
    def test_micrographs_need_no_backbone_and_each_is_counted(self, tmp_path, monkeypatch, capsys):
        monkeypatch.setattr("objectwise.data.hub.locate", lambda *_: pytest.fail("It asked for the backbone."))
        stained = np.array([235, 215, 230]) - photographed(pairs(22, 4))[..., None] * np.array([0.8, 0.95, 0.5])
        save_image(tmp_path / "in/stained.png", stained.astype(np.uint8))
        save_image(tmp_path / "in/empty.png", photographed(np.zeros((200, 200))))
        tifffile.imwrite(tmp_path / "in/many.tif", photographed(pairs(14, 13)).astype(np.uint16) * 9)
        command(capsys, "predict", f"--input={tmp_path / 'in'}", f"--output={tmp_path / 'out'}")
        found = {name: (row["model"], int(row["count"])) for name, row in counts(tmp_path / "out").items()}
        expected = {"stained.png": 32, "empty.png": 0, "many.tif": 338}
        assert found == {name: ("tally_general", count) for name, count in expected.items()}
        assert np.asarray(Image.open(tmp_path / "out/masks/many.png")).max() == 338

    @pytest.mark.slow
    def test_what_is_in_a_picture_decides_and_not_its_colours(self):
        grey_photograph = np.asarray(Image.fromarray(load_sample_image("china.jpg")).convert("L"))
        green_nuclei = NUCLEI[..., None] * np.uint8([0, 1, 0])
        results = objectwise.load()([grey_photograph, data.camera(), data.astronaut(), NUCLEI, green_nuclei])
        assert [result.model for result in results] == ["affinity_photos"] * 3 + ["tally_general"] * 2

    @pytest.mark.slow
    def test_evaluate_says_which_model_had_how_many_pictures(self, tmp_path, capsys):
        scores = json.loads(command(capsys, "evaluate", f"--data={write_crowds(tmp_path)}", "--config.protocol=whole"))
        assert (scores["models"], scores["match"]) == ({"tally_general": 3}, 1)

    def test_a_models_own_setting_selects_it(self):
        assert type(objectwise.load(diameter=20).keras_model).__name__ == "Tally"
        assert objectwise.load(coarseness=0.5).name == "affinity_photos"
        with pytest.raises(ValueError, match=r"diameter is a setting of tally_general, and coarseness of affinity"):
            objectwise.load(diameter=20, coarseness=0.5)


def write_crowds(folder, labelled=3):
    for index in range(3):
        label = pairs(18 + 2 * index)
        save_image(folder / f"images/{index}.png", photographed(label))
        if index < labelled:
            save_image(folder / f"masks/{index}.png", label.astype(np.uint16))
    return folder


@pytest.mark.slow
@pytest.mark.usefixtures("without_validation")
class TestTraining:
    def trained(self, folder, run_dir, *flags, **settings):
        result = train(tally.APP, run_dir, f"--data={folder}", "--compiler=plain", *flags, preset="own", **settings)
        assert result.code == 0, result.stderr
        return result.stderr

    def test_partial_labels_teach_it_what_an_object_is(self, tmp_path):
        """Here a pair of discs is one object, and only the upper pairs are outlined."""
        folder = write_crowds(tmp_path / "data", labelled=2)
        for path in (folder / "masks").iterdir():
            joined = ((np.asarray(Image.open(path)) + 1) // 2).astype(np.uint8)
            joined[len(joined) // 2 :] = 255
            save_image(path, joined)
        said = self.trained(folder, tmp_path / "run", steps=80, crops=96, generated_share=0)
        assert "Found 3 pictures, 2 of them with labels, of 4 objects." in said
        label = pairs(22)
        assert_found(objectwise.load(tmp_path / "run")(photographed(label)), (label + 1) // 2)

    def test_nolabels_trains_as_if_there_were_none(self, tmp_path):
        said = self.trained(write_crowds(tmp_path / "with"), tmp_path / "a", "--nolabels")
        assert "Labels are not read" in said
        assert "sure of 16 objects" in self.trained(write_crowds(tmp_path / "without", labelled=0), tmp_path / "b")
        np.testing.assert_equal(weights(tmp_path / "a"), weights(tmp_path / "b"))

    def test_pictures_with_nothing_to_learn_from_are_refused(self, tmp_path):
        save_image(tmp_path / "data/0.png", np.zeros((64, 64), np.uint8))
        assert_refused(train(tally.APP, tmp_path / "run", f"--data={tmp_path / 'data'}", preset="own"), "sure of no")


def test_labels_of_another_size_are_refused(tmp_path):
    save_image(write_crowds(tmp_path) / "masks/0.png", np.ones((9, 9), np.uint16))
    assert_refused(run(tally.APP, "evaluate", "--model=tally_general", f"--data={tmp_path}"), "0.png", "9×9")


def test_pasted_objects_bring_their_pixels_and_hide_nothing():
    label = np.pad(pairs(16, 4), 20)
    label[:30] = -1
    image = np.where(label > 0, 200, 10).astype(np.uint8)[..., None]
    new_image, new_label = _self_labels.pasted(image, label, np.random.default_rng(0))
    np.testing.assert_array_equal(new_label[label != 0], label[label != 0])
    np.testing.assert_array_equal(new_image[label != 0], image[label != 0])
    assert new_image[new_label > label.max()].mean() > 180
    assert new_image[new_label == 0].mean() < 15
