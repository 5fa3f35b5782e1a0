"""The capsule apps' data, scores and results."""

import codecs
import csv
import itertools
import json

import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers import assert_refused, run, save_image, write_points
from scipy.spatial import distance

from objectwise.apps import ccae, scae
from objectwise.data import catalog
from objectwise.data.errors import UserError
from objectwise.data.readers import mnist, points
from objectwise.metrics import clustering
from objectwise.runner import trained


def read(tmp_path, content):
    (tmp_path / "points.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [item.load() for item in points.source(tmp_path / "points.csv")()]


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2\n3,4000\n",
        "x,y\r\n1.5,-2\r\n\r\n3,4e3\r\n,\r\n",
        codecs.BOM_UTF8 + b'"Y (mm)","X (mm)"\n"-2","1.5"\n4000,3.0',
        "x\ty\n1.5\t−2\n3\t4000\n".encode("utf-16"),
        "sep=;\nx;y;\n1,5;-2;\n3,000;4000;\n",
        'x,y\n"1,5",-2\n3,4000\n',
        "x;y\n1,5;-2\n3;4.000,0\n",
        "lon lat\n1.5   -2\n3 4000\n",
        'name,größe,x,y,note\n"a; b",small,1.5,-2,none\nc,,3,4000\n'.encode("cp1252"),
        "\tx\ty\n0\t1.5\t-2\n1\t3\t4000\n",
        "x,y\r1.5,-2\r3,4000\r",
    ],
)
def test_points_read_the_same_however_they_were_saved(content, tmp_path):
    (scene,) = read(tmp_path, content)
    assert scene["points"].tolist() == [[1.5, -2], [3, 4000]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n", "holds no points"),
        ("1,2,3\n", "line 1: cannot tell"),
        ("scene,x\n1,2\n", "line 1: cannot tell"),
        ("x,y,X\n1,2,3\n", "line 1: two columns are called x"),
        ("x,y\n1,2\n1,5,2,5\n", "line 3: has more cells"),
        ("x,y\n1,2\n3\n", "line 3: y is ''"),
        ("x,y\n1,nan\n", "line 2: y is 'nan'"),
        ("n/a,1\n1,2\n", "line 1: x is 'n/a'"),
        ("x\ty\n1,234\t2\n", "line 2: x is '1,234', whose comma"),
        ("x;y\n1.23,4,5;2\n", "line 2: x is '1.23,4,5'"),
        ("scene,x,y\na,1,2\n,3,4\n", "line 3: has no scene"),
        ("1,2\n" * 65, "line 65: a scene has more than 64"),
    ],
)
def test_doubtful_points_are_refused_with_their_line(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_scenes_may_be_interleaved_and_partly_labelled(tmp_path):
    first, second = read(tmp_path, "scene,x,y,group\na,1,1,left\nb,2,2,\na,3,3,\na,4,4,left\n")
    assert (first["lines"].tolist(), first["groups"].tolist(), second["lines"].tolist()) == ([2, 4, 5], [0, -1, 0], [3])


def test_constellations_are_squares_and_a_triangle():
    scenes = list(itertools.islice(catalog.SETS["constellations"].examples("test", 0, None), 400))
    assert np.mean([scene["presence"] for scene in scenes]) == pytest.approx(0.5, abs=0.05)
    for scene, (group, squares) in itertools.product(scenes, enumerate([[1, 1, 1, 1, 2, 2]] * 2 + [[1, 1.25, 1.25]])):
        assert abs(scene["points"]).max() <= 1
        if len(sides := np.sort(distance.pdist(scene["points"][scene["groups"] == group], "sqeuclidean"))):
            np.testing.assert_allclose(sides / sides[0], squares, rtol=1e-4)


def test_noisy_constellations_are_off_by_a_hundredth():
    scenes = itertools.islice(catalog.SETS["constellations"].examples("test_noisy", 0, None), 600)
    squares = np.array([x["points"][x["groups"] == 0] for x in scenes if (x["groups"] == 0).any()])
    # Both diagonals of an exact square have the same middle.
    misses = [min(np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) @ x, key=np.linalg.norm) for x in squares]
    assert np.std(misses) == pytest.approx(2 * 0.01, rel=0.1)


def test_placed_digits_keep_their_ink_and_class(fake_mnist):
    digits, ink = mnist.load_digits("test", fake_mnist), {}
    for split in ("test", "viewpoints"):
        found = list(catalog.SETS["shifted_mnist"].examples(split, 0, fake_mnist))
        assert [x["class"] for x in found] == digits.labels.tolist()
        ink[split] = np.sum([x["image"] for x in found], axis=(1, 2, 3)) / digits.images.sum(axis=(1, 2))
        corners = np.array([np.argwhere(x["image"][..., 0]).min(axis=0) for x in found])
        assert split != "test" or (corners.min(axis=0).tolist(), corners.max(axis=0).tolist()) == ([6, 9], [18, 21])
    assert (ink["test"] == 1).all()
    assert 0.8**2 - 0.02 < ink["viewpoints"].min() < 0.9 < 1.1 < ink["viewpoints"].max() < 1.2**2 + 0.02


@pytest.mark.parametrize(("name", "theirs"), [("svhn", "svhn_cropped"), ("cifar10", "cifar10")])
def test_public_images_come_through_tfds(name, theirs, monkeypatch):
    def load(asked, split, batch_size):
        assert tfds.builder_cls(asked).name == theirs
        return {"image": np.zeros((12, 32, 32, 3), np.uint8), "label": np.arange(12) + 20 * (split == "test")}

    monkeypatch.setattr(tfds, "load", load)
    monkeypatch.setattr(tfds, "as_numpy", dict)
    found = {
        split: [x["class"] for x in catalog.SETS[name].examples(split, 0, None)] for split in catalog.SETS[name].sizes
    }
    assert found == {"train": [*range(10)], "validation": [10, 11], "test": [*range(20, 32)]}


def test_the_four_accuracies_on_a_worked_case():
    vectors = np.array([[1.0, 0]] * 8 + [[1.2, 0]] + [[0, 1]] * 11)
    truth = np.array([0] * 8 + [1] + [0] * 6 + [1] * 5)
    scores = clustering.accuracies(vectors, truth)
    # Both clusters' typical examples are of class 0, and the first entry is largest in the one outlier.
    assert (scores["max_act"], scores["clust_nn"], scores["lin_match"]) == (7 / 20, 14 / 20, 13 / 20)
    rng = np.random.default_rng(0)
    assert clustering.accuracies(rng.random((60, 40)), rng.integers(2, size=60))["lin_pred"] < 0.7  # It is held out.


def test_the_silhouette_on_a_worked_case():
    vectors = np.array([[0.0], [1], [10], [11]])
    assert clustering.silhouette(vectors, 2) == pytest.approx(np.mean([1 - 1 / 10.5, 1 - 1 / 9.5]))
    assert [clustering.silhouette(x, 10) for x in (vectors, vectors[:1], 0 * vectors)] == [0, 0, 0]


def test_the_task_leaves_scenes_where_they_are_for_a_model_with_a_point_range():
    config = ccae.APP.presets["constellations_paper_small"].replaced(depth=1)
    task, model = ccae.APP.task_for(config), trained.build_model(ccae.APP, config)
    scenes = list(itertools.islice(catalog.SETS["constellations"].examples("test", 0, None), 15))
    scenes.append(scenes[0] | {"points": scenes[0]["points"] + 3})
    given = {key: np.stack([scene[key] for scene in scenes]) for key in task.input_keys}
    np.testing.assert_array_equal(task.model_inputs(scenes[1], config)["points"], scenes[1]["points"])
    results = [result for _, result in task.results(model, enumerate(scenes), config)]
    np.testing.assert_array_equal([result.groups for result in results], model(given)["assignment"])
    assert ["beyond ±1" in "".join(result.warnings) for result in results] == [False] * 15 + [True]


def test_ccae_groups_far_off_points_and_goes_on_past_a_bad_file(tmp_path):
    data = write_points(tmp_path / "data")
    assert run(ccae.APP, "evaluate", "--model=ccae_constellations", f"--data={data}").json["error"] < 0.1
    corners = [(0, 0), (0.4, 0.1), (1, 0), (0, 1), (2.4, 1.1), (1, 1), (2.4, -0.9)]
    (data / "map.csv").write_text("x;y\n" + "\n".join(f"{x + 5e8};{y}".replace(".", ",") for x, y in corners))
    (data / "bad.csv").write_text("1,2,3")
    result = run(ccae.APP, "predict", "--model=ccae_constellations", f"--input={data}", f"--output={tmp_path / 'out'}")
    assert_refused(result, "1 of the inputs", "bad.csv, line 1")
    rows = list(csv.DictReader((tmp_path / "out/groups.csv").read_text().splitlines()))
    assert (len(rows), rows[-1]["scene"], rows[-1]["line"], rows[-1]["x"]) == (49, "map.csv", "8", "500000002.4")
    assert [row["group"] == rows[-1]["group"] for row in rows[-7:]] == [False, True, False, False, True, False, True]


def test_scae_sorts_a_folder_into_clusters(tmp_path):
    rows, columns = np.ogrid[-20:20, -20:20]
    for index in range(6):
        ring, bar = abs(np.hypot(rows, 1.3 * columns) - 8) < 1.5, (abs(rows) < 10) & (abs(columns) < 2)
        save_image(tmp_path / f"in/{index}.png", np.roll(bar if index % 3 else ring, index, 1) * np.uint8(255))
    flags = ("--model=scae_mnist", f"--input={tmp_path / 'in'}", f"--output={tmp_path}", "--config.num_classes=2")
    assert run(scae.APP, "predict", *flags).code == 0
    lines = list(map(json.loads, (tmp_path / "clusters.jsonl").read_text().splitlines()))
    assert [(x["image"], x["cluster"]) for x in lines] == [(f"{i}.png", int(i % 3 == 0)) for i in range(6)]
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("cluster 0: 4 images", "cluster 1: 2 images", "Templates", "of object"))
