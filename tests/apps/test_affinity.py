"""`affinity` on photographs and video. The backbone is a random one that sees colours, unless a test says otherwise."""

import json

import numpy as np
import pytest
from helpers import assert_refused, run, save_image
from PIL import Image, ImageDraw
from random_dinov2 import write_dinov2
from skimage import data

import objectwise
from objectwise import exported, models
from objectwise.apps.affinity import APP
from objectwise.exported import cards
from objectwise.runner.tasks.segmentation.photos._clip_scores import ClipOverlaps

COLOURS = {0: (110, 110, 110), 7: (255, 0, 0), 200: (0, 60, 255)}
SHIPPED = ["affinity_photos", "affinity_fast", "affinity_labelled"]


def moving_blocks(frame):
    label = np.zeros((80, 120), np.uint8)
    label[10:40, 10 + 10 * frame : 40 + 10 * frame], label[50:80, 80 - 10 * frame : 110 - 10 * frame] = 7, 200
    return np.array([COLOURS.get(value, (0, 0, 0)) for value in range(256)], np.uint8)[label], label


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    for frame in range(3):
        for kind, pixels in zip(("images", "masks"), moving_blocks(frame), strict=True):
            save_image(folder / kind / f"blocks/{frame}.png", pixels)
    return folder


def predict(path, output, *flags):
    return run(
        APP,
        "predict",
        "--model=affinity_photos",
        "--config.patches=96",
        f"--input={path}",
        f"--output={output}",
        *flags,
    )


def test_stills_of_any_size_get_masks_of_that_size(tmp_path):
    sizes = {"wide": (20, 300, 3), "dot": (1, 1, 3), "tall": (90, 31, 1)}
    for name, shape in sizes.items():
        save_image(tmp_path / f"in/{name}.png", np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    assert predict(tmp_path / "in", tmp_path / "out").code == 0
    for row in map(json.loads, (tmp_path / "out/objects.jsonl").read_text().splitlines()):
        mask = np.asarray(Image.open(tmp_path / "out" / row["mask"]))
        assert mask.shape == sizes.pop(row["image"].removesuffix(".png"))[:2]
        assert [(x["slot"], x["background"]) for x in row["objects"]] == [(x, x == 0) for x in np.unique(mask)]
    assert not sizes


def test_a_first_mask_is_followed_under_its_own_values(clip, tmp_path):
    result = predict(clip / "images/blocks", tmp_path, f"--mask={clip / 'masks/blocks/0.png'}")
    assert result.code == 0, result.stderr
    found = np.stack([Image.open(path) for path in sorted(tmp_path.glob("masks/blocks/*.png"))])
    np.testing.assert_array_equal(found[0], moving_blocks(0)[1])
    assert np.mean(found[2] == moving_blocks(2)[1]) > 0.97
    assert (tmp_path / "overlays/blocks.mp4").exists()


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.ones((8, 8)), "the frames are 120×80"),
        (np.zeros((80, 120)), "no object"),
        (np.tile(np.arange(120), (80, 1)), "num_slots=120"),
    ],
)
def test_a_wrong_first_mask_is_refused(clip, tmp_path, mask, cause):
    path = save_image(tmp_path / "first.png", mask.astype(np.uint8))
    assert_refused(predict(clip / "images/blocks", tmp_path / "out", f"--mask={path}"), path, cause)


def test_an_identity_that_changes_object_loses():
    overlaps = ClipOverlaps()
    for found in ([0, 1, 1, 5, 0], [0, 5, 5, 1, 0], [1, 1, 1, 5, 1]):
        overlaps.add(np.array([0, 1, 1, 2, -1]), np.array(found))
    assert overlaps.of_same_values(np.array([1, 2])) == pytest.approx([(1 + 0 + 2 / 3) / 3, 0])
    assert overlaps.of_best_identities() == pytest.approx([(1 + 0 + 2 / 3) / 3, 2 / 3])


@pytest.mark.slow
def test_labels_teach_it_what_an_object_is_and_features_are_computed_once(
    clip, tmp_path, monkeypatch, without_validation
):
    for frame in range(3):
        image, label = moving_blocks(frame)
        save_image(tmp_path / f"data/images/{frame}.png", image)
        if frame < 2:  # This user calls only the red block an object.
            save_image(tmp_path / f"data/masks/{frame}.png", label * (label == 7))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "cache"))
    flags = (
        f"--data={tmp_path / 'data'}",
        "--steps=80",
        "--config.patches=96",
        "--config.batch_size=2",
        "--config.scenes=24",
        "--config.learning_rate=0.005",
        "--strategy=single",
    )
    assert run(APP, "train", f"--run_dir={tmp_path / 'run'}", *flags).code == 0
    scores = run(APP, "evaluate", f"--model={tmp_path / 'run'}", flags[0]).json
    assert (scores["groups"], scores["labelled_examples"]) == (2, 2)
    assert scores["mbo"] > 0.85
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.npz")}
    assert "finished already" in run(APP, "train", f"--run_dir={tmp_path / 'run'}", *flags).stderr
    assert [path.stat().st_mtime_ns for path in written] == list(written.values())
    assert len(written) == 24


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_refuses_a_backbone_that_it_was_not_fitted_to(name, clip, tmp_path):
    other = write_dinov2(tmp_path / "other", width=384, registers=1)
    flags = (
        f"--model={name}",
        f"--config.backbone={other}",
        f"--input={clip / 'images'}",
        f"--output={tmp_path / 'out'}",
    )
    assert_refused(run(APP, "predict", *flags), other, "not the backbone that this model was fitted to")


@pytest.mark.slow
@pytest.mark.usefixtures("real_backbone")
@pytest.mark.parametrize("name", SHIPPED)
def test_it_scores_as_its_card_says(name, real_data):
    flags = (f"--data={real_data / cards.read_data(name)}", f"--examples={cards.read_counts(name)['subset']}")
    found = run(APP, "evaluate", f"--model={name}", "--config.protocol=published", *flags).json
    stated = cards.read_scores(name)["subset"]
    assert {key: found[key] for key in stated} == pytest.approx(stated, abs=0.02, rel=0.03)


@pytest.mark.slow
@pytest.mark.usefixtures("real_backbone")
class TestWithTheRealBackbone:
    @pytest.fixture
    def model(self):
        return objectwise.load("affinity_photos")

    def test_coins_are_objects_one_by_one(self, model):
        areas = np.array([found.area for found in model(data.coins()).objects if found.score > 0.5])
        assert np.count_nonzero((areas > 900) & (areas < 3600)) in (23, 24)

    def test_a_ring_keeps_its_hole_and_a_wire_takes_no_sky(self, model):
        rows, columns = np.mgrid[:360, :480]
        sky = np.uint8([90, 140, 220] + rows[..., None] * [0.3, 0.2, 0.05])
        ring = abs(np.hypot(rows - 180, columns - 240) - 88) < 22
        wire = (abs(rows - 180 - 110 * np.sin(columns / 70)) < 4) & (abs(columns - 240) < 220)
        for shape, least in ((ring, 0.9), (wire, 0.45)):
            found = model(np.where(shape[..., None], np.uint8([60, 10, 10]), sky)).segmentation > 0
            assert (found & shape).sum() > least * (found | shape).sum()

    def test_a_large_picture_of_small_things_is_seen_in_tiles_and_has_no_cap(self):
        table, rng = (
            Image.fromarray(data.brick() // 3 + 130).convert("RGB").resize((1500, 1100)),
            np.random.default_rng(0),
        )
        corners = (np.mgrid[:8, :6].reshape(2, -1).T + rng.uniform(0.05, 0.6, (48, 2))) * 180
        for x, y in corners:
            ImageDraw.Draw(table).ellipse((x, y, x + 45, y + 36), tuple(rng.permutation([220, 40, 90]).tolist()))

        def hits(closer_looks):
            result = objectwise.load("affinity_photos", closer_looks=closer_looks)(table)
            sweets = {found.identity for found in result.objects if 600 < found.area < 2600}
            return len(sweets & {result.segmentation[int(y + 18), int(x + 22)] for x, y in corners})

        assert hits(0) < 40 < hits(2)

    def test_it_adapts_to_pictures_without_labels(self, tmp_path, without_validation):
        for name in ("coins", "chelsea", "coffee"):
            save_image(tmp_path / f"data/{name}.png", getattr(data, name)())
        flags = ("--steps=3", "--config.scenes=8", "--config.patches=64", "--config.batch_size=2", "--strategy=single")
        result = run(APP, "train", f"--data={tmp_path / 'data'}", f"--run_dir={tmp_path / 'run'}", *flags)
        assert result.code == 0, result.stderr
        assert "Making 8 scenes from 3 pictures" in result.stderr
        assert objectwise.load(tmp_path / "run", patches=576)(data.coins()).count > 20


def test_the_first_version_still_loads_and_has_no_votes():
    assert type(objectwise.load(exported.path("affinity_photos") / "1").keras_model) is models.Affinity


@pytest.mark.slow
def test_another_backbone_or_an_earlier_model_trains_without_the_shipped_votes(clip, tmp_path, without_validation):
    flags = (f"--data={clip}", "--steps=2", "--config.patches=16", "--strategy=single")
    other = f"--config.backbone={write_dinov2(tmp_path / 'other', registers=1)}"
    for name, flag in (("other", other), ("earlier", f"--init_from={exported.path('affinity_photos') / '1'}")):
        result = run(APP, "train", f"--run_dir={tmp_path / 'runs' / name}", flag, *flags)
        assert result.code == 0, result.stderr


def test_a_small_mask_is_followed_and_ends_at_a_cut(tmp_path):
    def frame(index):
        label = np.zeros((300, 400), np.uint8)
        label[100:112, 50 + 5 * index : 62 + 5 * index] = 7
        return np.where(label[..., None], np.uint8(COLOURS[7]), np.uint8(COLOURS[0])), label

    mask = save_image(tmp_path / "first.png", frame(0)[1])
    frames = [*(frame(index)[0] for index in range(8)), data.coffee()[:300, :400]]
    *_, last, after = objectwise.load("affinity_photos", patches=96, mask=str(mask)).track(frames)
    assert np.count_nonzero((last.segmentation == 7) != (frame(7)[1] == 7)) < 50
    assert after.count == 0
