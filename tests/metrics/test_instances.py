import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import optimize
from sklearn import metrics as sklearn_metrics

from objectwise import metrics
from objectwise.data import labels
from objectwise.metrics import overlaps
from objectwise.runner.tasks.segmentation.results import SegmentationResult
from objectwise.runner.tasks.segmentation.scores import Scores


def scene(rng, count, side):
    """Returns a label of boxes with a crowd, a flawed copy in which the group 0 is background, and tied scores."""
    label, found = np.zeros((2, side, side), np.int32)
    for number, name in enumerate(rng.permutation(count), 1):
        box = np.concatenate([corner := rng.integers(1, side - 2, 2), corner + rng.integers(2, 7, 2)])
        for picture, value, (top, left, bottom, right) in (
            (label, number, box),
            (found, name + 1, box + rng.choice([-1, 0, 0, 0, 0, 1], 4)),
        ):
            picture[top:bottom, left:right] = value * (rng.random() < 0.9)
    label[: side // 3, : side // 2] = -1
    identities = labels.objects_in(found)
    return label, found, identities, rng.integers(1, 20, len(identities)) / 20


def scenes(seed, sizes=((0, 8), (3, 8), (12, 12), (30, 24))):
    rng = np.random.default_rng(seed)
    return [scene(rng, *size) for size in sizes]


def scored(pictures):
    scores = Scores()
    for picture in pictures:
        scores.add_objects(*picture)
    return scores.result()


def by_brute_force(label, found, identities, threshold):
    """Returns the match score and the count's error."""
    true, masks = [label == x for x in np.unique(label) if x > 0], [found == x for x in identities]
    iou = np.array([[(a & b).sum() / ((a | b) & (label >= 0)).sum() for b in masks] for a in true])
    is_close = iou.reshape(len(true), len(masks)) > threshold
    partners = [b for a, b in zip(*optimize.linear_sum_assignment(~is_close), strict=True) if is_close[a, b]]
    false = sum(index not in partners and (label[mask] < 0).mean() <= 0.5 for index, mask in enumerate(masks))
    return len(partners) / (len(true) + false) if true or false else 1, abs(len(partners) + false - len(true))


def by_pycocotools(pictures):
    def annotation(image, mask, **more):
        encoded = coco_mask.encode(np.asfortranarray(mask, np.uint8))
        return {"image_id": image, "category_id": 1, "segmentation": encoded, "area": mask.sum(), **more}

    true, found, truth = [], [], COCO()
    for image, (label, groups, identities, scores) in enumerate(pictures):
        true += [annotation(image, label == x, iscrowd=int(x < 0)) for x in np.unique(label) if x]
        found += [annotation(image, groups == x, score=score) for x, score in zip(identities, scores, strict=True)]
    truth.dataset = {
        "info": {},
        "images": [{"id": at, "height": len(x[0]), "width": x[0].shape[1]} for at, x in enumerate(pictures)],
        "categories": [{"id": 1}],
        "annotations": [one | {"id": index} for index, one in enumerate(true, 1)],
    }
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(found), "segm")
    evaluation.params.maxDets, evaluation.params.iouThrs, evaluation.params.areaRng = [10_000], [0.5], [[0, 1e10]]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"].mean()


@pytest.mark.parametrize("seed", range(8))
def test_the_match_scores_and_the_counts_error_equal_brute_force(seed):
    pictures = scenes(seed)
    expected = np.mean([[by_brute_force(*x[:3], step / 20) for step in range(10, 19)] for x in pictures], axis=0)
    found = scored(pictures)
    assert [found["match"], found["count_error"]] == pytest.approx(expected[0])
    assert found["match_50_90"] == pytest.approx(expected[:, 0].mean())


@pytest.mark.parametrize("pictures", [*map(scenes, range(8)), scenes(0, [(400, 100), (5, 10)])])
def test_ap50_equals_that_of_pycocotools(pictures):
    assert scored(pictures)["ap50"] == pytest.approx(by_pycocotools(pictures))


def test_exact_halves_are_no_match_and_one_hit_of_ap():
    picture = np.int32([[1, 1, 2, 3]]), np.int32([[1, 2, 3, 3]]), np.arange(1, 4), np.array([0.2, 0.9, 0.5])
    assert scored([picture])["match"] == 0
    assert scored([picture])["ap50"] == pytest.approx(by_pycocotools([picture]))


def test_neither_a_background_slot_nor_an_object_on_ignored_pixels_is_false():
    label, slots = np.int32([[0, 0, 0, 1, 1, 0, -1, -1]]), np.uint8([[2, 2, 2, 0, 0, 1, 1, 1]])
    scores, image = Scores(), np.zeros((1, 8, 1), np.uint8)
    scores.add_result(label, SegmentationResult.from_slots(image, slots, np.eye(3), background=np.arange(3) == 2))
    assert scores.result().items() >= {"match": 1, "match_50_90": 1, "ap50": 1, "count_error": 0}.items()


@pytest.mark.parametrize("seed", range(3))
def test_the_scores_of_a_grouping_equal_the_keras_metrics(seed):
    pictures = scenes(seed)
    for kind in (metrics.AMI, metrics.ARI, metrics.ForegroundARI, metrics.MatchedIoU, metrics.MeanBestOverlap):
        metric = kind(dtype="float64")
        for label, found, _, _ in pictures:
            metric.update_state(labels.narrowed(label)[None], found[None])
        assert scored(pictures)[metric.name] == pytest.approx(float(metric.result()))


def test_a_grouping_may_have_any_number_of_objects(monkeypatch):
    (picture,) = scenes(0, [(600, 120)])
    label, found, scores = *picture[:2], scored([picture])
    pixels = label[label > 0], found[label > 0]
    assert len(np.unique(pixels[0])) > 255
    assert scores["ami"] == pytest.approx(sklearn_metrics.adjusted_mutual_info_score(*pixels, average_method="max"))
    assert scores["fg_ari"] == pytest.approx(sklearn_metrics.adjusted_rand_score(*pixels))
    monkeypatch.setattr(overlaps, "_MOST_DENSE_CELLS", 0)
    assert scored([picture])["miou"] == pytest.approx(scores["miou"])
