"""Points, boxes, examples and `search`. The backbone is a random one that sees colours."""

import csv
import json

import numpy as np
import pytest
import tensorflow as tf
from helpers import assert_refused, run, save_image
from skimage import data, draw

import objectwise
from objectwise.apps import _by_model
from objectwise.apps.affinity import APP
from objectwise.models import VotingAffinity
from objectwise.models.segmentation.photos.encoded import Encoded

RED, BLUE = (220, 30, 30), (30, 60, 230)
DISCS = {(40, 40): RED, (40, 130): RED, (125, 215): RED, (125, 60): BLUE, (45, 220): BLUE}
RADIUS = 21


def disc(y, x):
    mask = np.zeros((168, 266), bool)
    mask[draw.disk((y, x), RADIUS)] = True
    return mask


def picture(discs=DISCS):
    pixels = np.full((168, 266, 3), 200, np.uint8)
    for place, colour in discs.items():
        pixels[disc(*place)] = colour
    return pixels


def box(y, x):
    return x - RADIUS, y - RADIUS, 2 * RADIUS, 2 * RADIUS


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.fixture(scope="module")
def model():
    return objectwise.load("affinity_photos")


def test_a_click_finds_its_object_and_more_clicks_correct_it(model):
    (found,) = model(picture(), points=[(130, 40)]).objects
    assert iou(found.mask, disc(40, 130)) > 0.7
    (both,) = model(picture(), points=[(130, 40), (40, 40)]).objects
    assert iou(both.mask, disc(40, 130) | disc(40, 40)) > 0.7
    (half,) = model(picture(), points=[(120, 40)], not_points=[(142, 40)]).objects
    assert half.mask[40, 120]
    assert not half.mask[disc(40, 130) & (np.arange(266) > 138)].any()


def test_each_box_gives_its_object_in_order_and_a_small_one_lies_on_a_large_one(model):
    result = model(picture(), boxes=[box(125, 60), (30, 30, 12, 12), box(40, 40), (250, 150, 99, 99)])
    assert [found.identity for found in result.objects] == [1, 2, 3, 4]
    assert iou(result.objects[0].mask, disc(125, 60)) > 0.9
    assert (result.segmentation[36, 36], result.segmentation[50, 50]) == (2, 3)


def test_examples_find_their_like_and_are_the_first_objects(model):
    result = model(picture(), like=[box(125, 215)])
    assert result.count == 3
    assert iou(result.objects[0].mask, disc(125, 215)) > 0.85
    assert iou(result.segmentation > 0, picture()[..., 0] == RED[0]) > 0.75


def test_a_picture_is_encoded_once_until_the_weights_change(monkeypatch):
    calls, encode = [], VotingAffinity.encode

    def counted(self, *arguments):
        tf.numpy_function(lambda: calls.append(1) or 0, [], tf.int64)
        return encode(self, *arguments)

    monkeypatch.setattr(VotingAffinity, "encode", counted)
    model = objectwise.load("affinity_fast")
    for prompt in ({"points": [(9, 9)]}, {"points": [(40, 40)]}, {"boxes": [box(40, 40)]}):
        model(picture(), **prompt)
    assert len(calls) == 1
    model.keras_model.centre.assign_add(tf.ones_like(model.keras_model.centre))
    model(picture(), points=[(9, 9)])
    model(picture()[::-1], points=[(9, 9)])
    assert len(calls) == 3


def test_a_packed_picture_keeps_what_prompts_need():
    vectors = tf.nn.l2_normalize(tf.random.stateless_normal((2, 3, 8), (0, 0)), -1)
    colours, groups = tf.random.stateless_uniform((28, 42, 3), (0, 1)), tf.constant([[0, 1, 2], [3, 4, 31]])
    encoded = Encoded(tf.constant([5000, 7001]), colours, vectors, groups)
    for ours, theirs in zip(encoded, Encoded.unpack(encoded.pack(), 8), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.005)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not what `encode` gave"):
        Encoded.unpack(encoded.pack()[:-1], 8)


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ({"points": [(266, 5)]}, "266,5 is outside the picture, which is 266×168"),
        ({"points": [(5, 5)], "not_points": [(5, -1)]}, "outside"),
        ({"points": (5, 5)}, r"as in \[\(x, y\)\]"),
        ({"points": [(5, float("nan"))]}, "numbers of pixels"),
        ({"not_points": [(5, 5)]}, "Give that one too"),
        ({"points": []}, "at least one"),
        ({"points": [(5, 5)], "boxes": [(1, 1, 9, 9)]}, "one kind of prompt"),
        ({"boxes": [(5, 5, 0, 9)]}, "no area"),
        ({"like": [(9, 9, -4, -4)]}, "no area"),
        ({"like": [(300, 5, 9, 9)]}, "outside"),
        ({"like": {"count": [(5, 5, 9, 9)]}}, "column of counts.csv"),
        ({"like_in": "a.png"}, "Give their boxes"),
    ],
)
def test_a_wrong_prompt_is_refused_with_its_cause(model, prompt, cause):
    with pytest.raises(ValueError, match=cause):
        model(picture(), **prompt)


def test_examples_need_their_picture_and_a_model_that_takes_them(model):
    with pytest.raises(ValueError, match="like_in"):
        model([picture()] * 2, like=[box(40, 40)])
    with pytest.raises(ValueError, match="Load affinity_photos"):
        objectwise.load("rc_shapes")(picture(), points=[(1, 1)])


@pytest.fixture
def folder(tmp_path):
    for name, discs in (("a", DISCS), ("b", {(80, 100): BLUE}), ("c", {})):
        save_image(tmp_path / f"in/{name}.png", picture(discs))
    return tmp_path / "in"


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_named_examples_count_each_class_in_a_folder_with_no_model_named(folder, tmp_path):
    like = [f"--like={name}:{','.join(map(str, box(*at)))}" for name, at in (("bolt", (40, 40)), ("=a:b", (125, 60)))]
    out, exports = tmp_path / "out", ["--export=yolo", "--export=polygons"]
    with pytest.raises(SystemExit) as stop:
        _by_model.main(
            "predict", [f"--input={folder}", f"--output={out}", f"--like_in={folder}/a.png", *like, *exports]
        )
    assert not stop.value.code
    counts = "image,count,bolt,'=a:b a.png,5,3,2 b.png,1,0,1 c.png,0,0,0"
    assert (out / "counts.csv").read_text().split() == counts.split()
    assert [row["class"] for row in rows_of(out / "objects.csv")][:2] == ["bolt", "'=a:b"]
    for name in ("coco.json", "polygons.coco.json"):
        coco = json.loads((out / name).read_text())
        assert ([x["name"] for x in coco["categories"]], coco["annotations"][-1]["category_id"]) == (
            ["bolt", "=a:b"],
            2,
        )
    assert (out / "yolo/labels/b.txt").read_text().startswith("1 ")
    assert 'names: ["bolt", "=a:b"]' in (out / "yolo/data.yaml").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--point=5"], "2 numbers"),
        (["--point=900,5"], "outside"),
        (["--point=5,5", "--video"], "still pictures"),
        (["--like=a:1,1,9,9", "--like=1,1,9,9"], "Name all of them"),
    ],
)
def test_wrong_flags_are_refused(folder, tmp_path, flags, cause):
    where = f"--input={folder}", f"--output={tmp_path / 'out'}"
    assert_refused(run(APP, "predict", "--model=affinity_fast", *where, *flags), cause)


@pytest.mark.slow
@pytest.mark.usefixtures("real_backbone")
def test_search_ranks_the_objects_that_look_like_the_query_first(tmp_path):
    for name, pixels in (("cat", data.cat()[:, ::-1]), ("cup", data.coffee()), ("pilot", data.astronaut())):
        save_image(tmp_path / f"in/{name}.png", pixels)
    query = save_image(tmp_path / "query.png", np.hstack([data.cat()[:300], data.coffee()[:300]]))
    where = f"--input={tmp_path / 'in'}", f"--output={tmp_path / 'out'}", f"--query={query}"
    for pointing, likest in (("--within=20,0,400,300", "cat.png"), ("--point=740,150", "cup.png")):
        done = run(APP, "search", *where, pointing, "--model=affinity_fast")
        assert done.code == 0, done.stderr
        rows = rows_of(tmp_path / "out/matches.csv")
        assert rows[0]["image"] == likest
        assert (tmp_path / "out/report.html").read_text().count("<figure>") == len(rows) + 1
