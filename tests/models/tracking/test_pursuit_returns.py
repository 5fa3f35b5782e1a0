"""The shipped Pursuit on objects that leave and return, and whose camera jolts."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import run
from PIL import Image, ImageOps
from skimage import data

import objectwise
from objectwise.apps import all_apps
from objectwise.exported import cards
from objectwise.metrics import box_iou
from objectwise.models.tracking.pursuit import fitter

pytestmark = pytest.mark.slow
GROUND, THING = data.rocket()[100:420, :480], data.astronaut()[70:182:2, 170:282:2]


def away(frame):
    picture = np.pad(GROUND, [(0, 0), (100, 100), (0, 0)])
    x = round(np.interp(frame, [0, 25, 40, 41, 79], [150, -70, -70, 490, 300]))
    picture[120:176, 100 + x : 156 + x] = THING
    return picture[:, 100:-100], (x, 120, 56, 56)


def jolt(frame):
    world, left = data.coffee().copy(), 200 - 90 * (frame >= 10)
    for x in (350 + frame // 4, 260 + frame // 4):
        world[110:166, x : x + 28] = THING[:, ::2]
    return world[:300, left : left + 400], (350 + frame // 4 - left, 110, 28, 56)


@pytest.mark.parametrize("clip", [away, jolt])
@pytest.mark.parametrize("name", ["pursuit_general", "pursuit_recognizing"])
def test_it_ends_on_its_object(name, clip, request):
    if name == "pursuit_recognizing":
        request.getfixturevalue("real_backbone")
    frames, boxes = zip(*map(clip, range(80)), strict=True)
    results = list(objectwise.load(name).track(frames, [boxes[0]]))
    assert box_iou(results[-1].boxes[0], boxes[-1]) > 0.55
    assert clip is not away or not any(result.count for result in results[28:42])


def changed(frame):
    """The cat leaves, and comes back elsewhere: mirrored, turned and half as large again."""
    picture, cat = GROUND.copy(), Image.fromarray(data.chelsea()[20:280, 90:350])
    box = (40 + frame, 60, 64, 64) if frame < 20 else (330, 150, 96, 96)
    if not 20 <= frame < 30:
        shown = cat if frame < 20 else ImageOps.mirror(cat).rotate(90)
        picture[box[1] : box[1] + box[3], box[0] : box[0] + box[2]] = shown.resize(box[2:])
    return picture, box


@pytest.mark.usefixtures("real_backbone")
def test_the_backbone_knows_an_object_that_returns_in_another_pose_and_size():
    frames, boxes = zip(*map(changed, range(60)), strict=True)
    results = list(objectwise.load("pursuit_recognizing").track(frames, [boxes[0]]))
    assert all(found.score < 0.5 for result in results[23:30] for found in result.objects)
    assert box_iou(results[-1].boxes[0], boxes[-1]) > 0.55


@pytest.mark.usefixtures("real_backbone")
def test_the_recognizing_model_scores_as_its_card_says_and_its_export_serves(tmp_path):
    app, name = all_apps()["pursuit"], "pursuit_recognizing"
    found = run(app, "evaluate", f"--model={name}", f"--examples={cards.read_counts(name)['subset']}").json
    assert cards.differences(cards.read_scores(name)["subset"], found, 0.02) == {}
    assert run(app, "export", f"--model={name}", f"--output={tmp_path}").code == 0
    signatures, (first, box) = tf.saved_model.load(str(tmp_path / "1")).signatures, changed(0)
    outputs = signatures["start"](frame=first[None], boxes=np.float32([[box]]))
    for frame, box in map(changed, range(1, 6)):
        outputs = signatures["step"](frame=frame[None], state=outputs["state"])
        assert box_iou(outputs["boxes"][0, 0], box) > 0.7


def met(frame):
    """A twin comes up to the object, and stays a third of its width away."""
    picture, x = GROUND.copy(), max(400 - 10 * frame, 176)
    picture[120:176, x : x + 56] = picture[120:176, 100:156] = THING
    return picture


@pytest.mark.usefixtures("real_backbone")
def test_a_twin_beside_its_object_lowers_the_confidence_but_does_not_end_the_rows():
    results = list(objectwise.load("pursuit_recognizing").track(map(met, range(60)), [(100, 120, 56, 56)]))
    assert all(result.count == 1 for result in results)
    assert min(result.objects[0].score for result in results[:15]) > 0.5
    assert results[-1].objects[0].score < 0.5


def test_the_fitter_starts_from_the_rough_box_and_learns_towards_the_true_one():
    weights = {name: tf.Variable(tf.zeros(shape)) for name, shape in fitter.shapes(2).items()}
    inside = np.pad(np.ones((4, 4), np.float32), 4).reshape(1, -1)
    patches, square = tf.stack([inside, 1 - inside], axis=-1), tf.constant([[-1, -1, 2, 2]]) / 6
    given = (tf.constant([[1.0, 0.0]]), tf.cast(square, tf.float32), tf.constant([[-1 / 6, -1 / 6, 0.5, 1 / 3]]), 1.0)
    with tf.GradientTape() as tape:
        loss, found = fitter.attempt(weights, patches, *given)
    np.testing.assert_allclose(found, square, atol=0.02)
    assert tape.gradient(loss, weights["last_bias"])[2] < 0  # The right edge's offset must rise.
