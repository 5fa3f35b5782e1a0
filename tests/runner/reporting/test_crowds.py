"""Results and their files hold any number of objects."""

import csv
import json
import zipfile

import numpy as np
import pytest
import roifile
from matplotlib.path import Path
from PIL import Image
from pycocotools import mask as coco_mask
from scipy import ndimage
from skimage import measure

from objectwise.data.example import Item
from objectwise.runner.reporting import measurements
from objectwise.runner.tasks.segmentation import writers
from objectwise.runner.tasks.segmentation.finishing import finished
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.settings import MaskConfig


def result_of(labels, **fields):
    image = np.zeros((*labels.shape, 1), np.uint8)
    return SegmentationResult.from_labels(image, labels.astype(np.int32), np.full(labels.max(), 0.5), **fields)


def blobs(seed, shape=(30, 41)):
    """Labels that touch each other and the edge, and have holes, thin parts and several pieces."""
    rng = np.random.default_rng(seed)
    return ndimage.gaussian_filter(rng.normal(size=(9, *shape)), seed % 3, axes=(1, 2)).argmax(axis=0)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def predict(folder, config=None, **results):
    items = [Item(f"{name}.png", name, dict) for name in results]
    stills = writers.Stills(lambda: iter(items), lambda read: ((item, results[item.stem]) for item, _ in read))
    assert not writers.write([], folder, "Crowds", config or MaskConfig(), stills)
    return list(map(json.loads, (folder / "objects.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("seed", range(20))
def test_masks_and_run_lengths_are_those_of_the_whole_picture(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(seed % 2, rng.integers(2, 12), rng.integers(1, 7, 2))
    result = result_of(labels)
    assert [found.identity for found in result.objects] == sorted(set(labels.ravel()) - {0})
    for found, entry in zip(result.objects, result.to_coco()["annotations"], strict=True):
        np.testing.assert_array_equal(found.mask, labels == found.identity)
        expected = coco_mask.encode(np.asfortranarray(labels == found.identity, np.uint8))
        assert entry["segmentation"] == {"size": expected["size"], "counts": expected["counts"].decode()}
        assert (entry["bbox"], entry["area"]) == (coco_mask.toBbox(expected).tolist(), coco_mask.area(expected))


@pytest.mark.parametrize(("count", "kind"), [(0, "P"), (254, "P"), (255, "I;16"), (65_536, "I")])
def test_a_mask_file_has_the_bits_that_its_objects_need(tmp_path, count, kind):
    labels = np.zeros((257, 256), np.int32)
    labels.ravel()[:count] = np.arange(1, count + 1)
    result = result_of(labels)
    (saved,) = result.save(tmp_path / "saved").glob("*.mask.*")
    files = [saved]
    if count < 1000:
        files.append(tmp_path / "out" / predict(tmp_path / "out", a=result)[0]["mask"])
    for file in files:
        assert (Image.open(file).mode, file.suffix) == (kind, ".tif" if kind == "I" else ".png")
        np.testing.assert_array_equal(Image.open(file), labels)


def test_the_files_say_which_model_found_the_objects(tmp_path):
    (line,) = predict(tmp_path, a=result_of(np.eye(3, dtype=int), model="tally_general"))
    assert line["model"] == "tally_general"
    assert rows_of(tmp_path / "counts.csv") == [{"image": "a.png", "count": "1", "model": "tally_general"}]
    assert "a.png: 1 object, by tally_general" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("seed", range(6))
def test_measurements_are_those_of_regionprops_however_the_picture_is_cut(seed, monkeypatch):
    monkeypatch.setattr(measurements, "_STRIP_PIXELS", 41 * (1 + seed**2))
    labels = blobs(seed) if seed % 2 else measure.label(blobs(seed))
    values = np.random.default_rng(seed).integers(60_000, size=(*labels.shape, 5), dtype=np.uint16)
    height, width = (0.25, 0.25) if seed < 3 else (0.5, 0.2)
    rows = result_of(labels, values=values, pixel_size=(height, width)).table()
    physical = measure.regionprops(labels, spacing=(height, width))
    for row, plain, scaled in zip(rows, measure.regionprops(labels, values), physical, strict=True):
        expected = {"identity": plain.label, "area": plain.area, "area_um2": scaled.area, "perimeter": plain.perimeter}
        for region, unit in ((plain, ""), (scaled, "_um")):
            expected |= {f"centroid_{axis}{unit}": x for axis, x in zip("yx", region.centroid, strict=True)}
            expected |= {name + unit: region[name] for name in ("axis_major_length", "axis_minor_length")}
        expected |= {f"intensity_mean_{channel}": x for channel, x in enumerate(plain.intensity_mean, 1)}
        expected |= {"perimeter_um": scaled.perimeter} if height == width else {}
        expected |= {"eccentricity": scaled.eccentricity}
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-6, abs=1e-6)
        assert row["touches_edge"] is bool(np.count_nonzero(labels[1:-1, 1:-1] == plain.label) < plain.area)


def test_a_perimeter_in_micrometres_follows_pixels_that_are_not_square():
    (row,) = result_of(np.ones((11, 21), int), pixel_size=(3.0, 0.5)).table()
    assert row["perimeter_um"] == pytest.approx(2 * (10 * 3 + 20 * 0.5))


def test_files_of_different_kinds_make_one_table(tmp_path):
    square = np.pad(np.ones((2, 2), int), 1)
    results = {
        "empty": result_of(0 * square),
        "scaled": result_of(square, pixel_size=(0.5, 0.5)),
        "stack": result_of(square, values=np.broadcast_to([1e-9, 4000], (4, 4, 2))),
    }
    predict(tmp_path, **results)
    scaled, stack = rows = rows_of(tmp_path / "objects.csv")
    assert list(scaled)[:8] == ["image", "identity", "x", "y", "width", "height", "area", "score"]
    assert "intensity_mean_1,intensity_mean_2,area_um2" in ",".join(scaled)
    assert [(row["area_um2"], row["intensity_mean_2"]) for row in rows] == [("1.0", ""), ("", "4000.0")]
    results["stack"].name = "stack.png"
    (expected,) = results["stack"].table()
    assert {name: cell for name, cell in stack.items() if cell} == {name: str(x) for name, x in expected.items()}
    assert expected["intensity_mean_1"] == 1e-9
    assert rows_of(results["stack"].save(tmp_path / "one.csv")) == [{name: stack[name] for name in expected}]
    assert [row["count"] for row in rows_of(tmp_path / "counts.csv")] == ["0", "1", "1"]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({"min_area": 2}, [2, 3]), ({"max_area": 2}, [1, 2]), ({"drop_edge": True}, [1, 3]), ({"min_area": 9}, [])],
)
def test_dropped_objects_become_background(settings, kept):
    labels = np.array([[0, 0, 0, 0, 0, 0], [0, 1, 0, 0, 2, 2], [0, 3, 3, 3, 0, 0], [0, 0, 0, 0, 0, 0]])
    crowd = finished(result_of(labels), {}, MaskConfig(**settings))
    np.testing.assert_array_equal(crowd.segmentation, sum(n * (labels == x) for n, x in enumerate(kept, 1)))
    assert [found.area for found in crowd.objects] == kept
    slots = np.where(labels, labels, 4).astype(np.uint8)  # Slots keep their numbers, and any may be the background.
    split = finished(SegmentationResult.from_slots(crowd.image, slots, np.zeros((5, 1))), {}, MaskConfig(**settings))
    np.testing.assert_array_equal(split.segmentation, np.where(np.isin(slots, kept), slots, 4))
    assert [(found.identity, found.area) for found in split.background] == [(4, slots.size - sum(kept))]


@pytest.mark.parametrize("seed", range(3))
def test_an_imagej_outline_encloses_exactly_its_objects_pixels(seed, tmp_path):
    labels = blobs(seed, (12, 17))
    result = result_of(labels if seed else measure.label(labels))
    (line,) = predict(tmp_path, MaskConfig(export="imagej"), a=result)
    assert (tmp_path / line["imagej"]).read_bytes() == result.save(tmp_path / "a.zip").read_bytes()
    centres = np.argwhere(labels >= 0)[:, ::-1] + 0.5
    with zipfile.ZipFile(tmp_path / "imagej/a.zip") as archive:
        for found in result.objects:
            roi = roifile.ImagejRoi.frombytes(archive.read(f"{found.identity}.roi"))
            inside = sum(Path(ring).contains_points(centres) for ring in roi.coordinates(multi=True)) % 2
            np.testing.assert_array_equal(inside.reshape(labels.shape), found.mask)


def test_touching_objects_are_outlined_in_different_colours_and_a_crowd_has_no_numbers(monkeypatch):
    monkeypatch.setattr(measurements, "_STRIP_PIXELS", 7 * 200)
    cells = np.random.default_rng(0).permutation(100).reshape(10, 10) + 1
    plot = np.asarray(result_of(cells.repeat(20, 0).repeat(20, 1)).plot()).astype(int)
    for lines in (plot, plot.swapaxes(0, 1)):
        before, after = lines[19:-1:20], lines[20::20]
        assert (before.max(axis=-1) > 200).all()
        assert (before != after).any(axis=-1).all()
    assert plot.reshape(10, 20, 10, 20, 3)[:, 1:-1, :, 1:-1].max() < 50


@pytest.mark.parametrize("side", [30, 448])
@pytest.mark.parametrize("shape", [(1, 300), (150, 200)])
def test_a_resized_plot_shows_an_object_where_it_is(shape, side):
    labels = np.zeros(shape, int)
    labels[:, shape[1] // 2 :] = 1
    drawn = np.asarray(result_of(labels).plot(side)).any(axis=-1)
    middle = drawn[len(drawn) // 2]
    assert drawn.shape[1] == side
    assert middle[side // 2 + 1 :].all()
    assert not middle[: side // 2 - 1].any()


def test_the_report_gives_the_sizes_and_a_detail_of_a_crowd_too_fine_for_the_page(tmp_path):
    labels = np.zeros((600, 600), int)
    labels[::20, ::20] = np.arange(1, 901).reshape(30, 30)
    predict(tmp_path, a=result_of(labels, pixel_size=(0.5, 0.5)))
    page = (tmp_path / "report.html").read_text()
    assert "900 objects. Their median area is 0.25 µm²" in page
    assert 'alt="areas"' in page
    assert 'alt="detail at' in page
