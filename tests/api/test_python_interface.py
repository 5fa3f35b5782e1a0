"""`objectwise.load` and `objectwise.train`, as a notebook uses them."""

import fractions
import io
import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import run, save_image, scenes, write_labelled_folder
from PIL import ExifTags, Image

import objectwise
from objectwise.apps import rc
from objectwise.data import video_writing
from objectwise.data.errors import UserError

SCENE = scenes("shapes", 1)[0]["image"].repeat(3, 0).repeat(5, 1)
NOISE = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def model():
    return objectwise.load("rc_shapes", restarts=2)


def test_importing_and_a_wrong_name_need_no_tensorflow():
    script = """
import sys, objectwise
assert "numpy" not in sys.modules and objectwise.__version__
try:
    objectwise.load("rc_shapez")
except ValueError as error:
    assert "Did you mean rc_shapes" in str(error) and "tensorflow" not in sys.modules
    print("refused")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "refused\n"


@pytest.mark.filterwarnings("error::UserWarning")
def test_every_form_of_an_image_gives_what_predict_writes(model, tmp_path):
    path, grey = save_image(tmp_path / "in/scene.png", SCENE), SCENE[..., 0]
    flags = ("--model=rc_shapes", "--config.restarts=2", f"--input={path}", f"--output={tmp_path / 'out'}")
    assert run(rc.APP, "predict", *flags).code == 0
    written = np.asarray(Image.open(tmp_path / "out/masks/scene.png"))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned = Image.open(save_image(tmp_path / "turned.png", np.rot90(SCENE), exif=exif))
    forms = [path, str(path), Image.open(path), turned, SCENE, grey, grey > 0, grey / 255, SCENE.repeat(3, -1)]
    assert model(SCENE.tolist()).to_dict() == model(grey.tolist()).to_dict() == model(SCENE).to_dict()
    for result in [model(path), *model(forms), *model(path.parent), *model(SCENE[None]), model(grey)]:
        np.testing.assert_array_equal(result.segmentation, written)
    assert model(path).to_dict().items() <= json.loads((tmp_path / "out/objects.jsonl").read_text()).items()
    assert model([]) == []


def test_objects_agree_with_their_masks_and_leave_out_the_background(model, tmp_path):
    result = model(SCENE)
    assert (result.count, result.warnings, [x.identity for x in result.background]) == (3, [], [0])
    np.testing.assert_array_equal(sum(found.mask for found in result.objects), result.segmentation > 0)
    for found in result.objects:
        ys, xs = np.nonzero(found.mask)
        assert (found.area, found.box) == (len(xs), (xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1))
        assert (0.5 < found.score <= 1, found.vector.ndim) == (True, 1)
    assert (result.plot().size, Image.open(io.BytesIO(result._repr_png_())).width) == ((140, 84), 448)
    assert Image.open(result.save(tmp_path / "plot.jpg")).format == "JPEG"
    saved = sorted(path.name for path in result.save(tmp_path / "folder").iterdir())
    assert saved == ["000000.json", "000000.mask.png", "000000.plot.png"]
    assert [x["bbox"] for x in json.loads(json.dumps(result.to_coco()))["annotations"]] == result.boxes.tolist()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (SCENE.astype(np.float32), "divide by 255"),
        (np.zeros((3, 20, 30)), "channels last"),
        (np.zeros((0, 5)), "not an image"),
        (np.full((9, 9), np.nan), "NaN"),
        ([SCENE, None], "input 1: is a NoneType"),
        ("no/such.png", "no such file"),
    ],
)
def test_what_is_no_image_is_refused_with_the_cure(model, given, words):
    with pytest.raises(UserError, match=words):
        model(given)


def test_the_keras_model_refuses_floats_out_of_255_too(model):
    with pytest.raises(ValueError, match="Divide by 255"):
        model.keras_model(np.full((1, 28, 28, 1), 255.0, np.float32))


def test_results_use_the_weights_that_the_keras_model_has_now():
    model = objectwise.load("iwae_mnist", served_particles=2)
    before = model(np.zeros((40, 30), np.uint8))
    assert (before.latent.ndim, before.plot().mode) == (1, "RGB")
    for weight in model.keras_model.trainable_weights:
        weight.assign(0 * weight)
    assert model(np.zeros((40, 30), np.uint8)).log_likelihood == pytest.approx(-784 * np.log(2), rel=0.02)


def test_silent_failures_get_warnings(model):
    with pytest.warns(UserWarning, match=r"unlike the model's training images.*affinity_photos"):
        assert "unlike" in repr(model(NOISE))
    with pytest.warns(UserWarning, match="No object was found"):
        assert model(np.zeros((9, 9))).objects == []


@pytest.mark.slow
def test_counting_is_in_the_inputs_pixels_and_says_when_it_stops_at_its_maximum():
    model, canvas = objectwise.load("air_multi_mnist"), np.zeros((200, 400), np.uint8)
    canvas[20:90, 60:80] = 255
    (found,) = model(canvas).objects
    assert (found.box[0] + found.box[2] / 2, found.box[1] + found.box[3] / 2) == pytest.approx((70, 55), abs=12)
    canvas[120:190, 60:80] = canvas[20:90, 300:320] = canvas[120:190, 300:320] = 255
    with pytest.warns(UserWarning, match=r"maximum of 3.*num_objects"):
        assert model(canvas).count == 3


@pytest.mark.slow
def test_numbers_and_points_have_results_too():
    low, high = objectwise.load("rws_gmm")([0, 150.0])
    assert low.inferred["cluster"] != high.inferred["cluster"]
    result = objectwise.load("ccae_constellations")([(0, 0), (0, 1), (1, 0), (1, 1), (5, 3), (7, 4), (7, 2)])
    assert (result.groups.shape, result.count > 0, result.plot().mode) == ((7,), True, "RGB")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sentences_clusters_and_counted_video_have_results_too():
    assert objectwise.load("rws_pcfg")("astronomers saw stars").inferred["distance"] == 0
    first, again, other = objectwise.load("scae_mnist", num_classes=2)([SCENE, SCENE, NOISE])
    assert (first.cluster, again.cluster, other.cluster, first.plot().mode) == (0, 0, 1, "RGB")
    frame = np.zeros((100, 150), np.uint8)
    frame[20:60, 30:40] = 255
    assert [x.objects[0].identity for x in objectwise.load("sqair_moving_mnist").track([frame] * 2)] == [1, 1]
    assert [x.latent.ndim for x in objectwise.load("vrnn_moving_mnist").track([frame] * 2)] == [1, 1]


def test_an_endless_camera_is_read_a_frame_at_a_time(model):
    video_model, read = objectwise.load("nem_flying_shapes", restarts=1), []

    def camera():
        for frame in itertools.cycle(scenes(video_model.config.dataset, 1)[0]["frames"]):
            read.append(frame)
            yield frame.repeat(2, 1)

    results = list(itertools.islice(video_model.track(camera()), 3))
    assert (len(read), results[2].name, results[2].segmentation.shape) == (3, "000002", (28, 56))
    for wrong, words in (
        (lambda: video_model(SCENE), "track"),
        (lambda: video_model.track([SCENE], boxes=[(1, 1, 5, 5)]), "takes no boxes"),
        (lambda: model.track([SCENE]), "does not take video"),
    ):
        with pytest.raises(UserError, match=words):
            wrong()


def test_train_is_the_command_and_returns_a_model_that_knows_its_data(tmp_path, without_validation):
    data = write_labelled_folder(tmp_path / "data")
    options = {"steps": 2, "seed": 3, "hidden_size": 8, "batch_size": 2, "restarts": 1, "strategy": "single"}
    model = objectwise.train("rc", data=data, run_dir=tmp_path / "run", **options)
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert (record["seed"], record["config"]["hidden_size"], record["preset"]) == (3, 8, "general")
    with pytest.warns(UserWarning, match="unlike the model's training images"):
        assert model(NOISE).segmentation.shape == (60, 80)
    with pytest.raises(UserError, match=r"Did you mean.*hidden_size"):
        objectwise.train("rc", run_dir=tmp_path / "other", hidden_sise=3)


def test_a_video_given_as_a_still_names_track(model, tmp_path):
    with video_writing.writer(tmp_path / "clip.mp4", fractions.Fraction(5)) as append:
        append(NOISE)
    with pytest.raises(UserError, match=r"model\.track"):
        model(tmp_path / "clip.mp4")


def test_a_forked_process_is_told_to_spawn(model, monkeypatch):
    monkeypatch.setattr("os.getpid", lambda: -1)
    for use in (lambda: model(SCENE), lambda: model.track([SCENE]), lambda: objectwise.load("rc_shapes")):
        with pytest.raises(UserError, match="spawn"):
            use()
