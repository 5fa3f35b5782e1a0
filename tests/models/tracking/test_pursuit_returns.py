"""The shipped Pursuit on objects that leave and return, and whose camera jolts."""

import numpy as np
import pytest
from skimage import data

import objectwise
from objectwise.metrics import box_iou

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
def test_it_ends_on_its_object(clip):
    frames, boxes = zip(*map(clip, range(80)), strict=True)
    results = list(objectwise.load("pursuit_general").track(frames, [boxes[0]]))
    assert box_iou(results[-1].boxes[0], boxes[-1]) > 0.55
    assert clip is not away or not any(result.count for result in results[28:42])
