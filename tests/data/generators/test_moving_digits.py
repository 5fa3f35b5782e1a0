import itertools

import numpy as np
from scipy import ndimage

from objectwise.data import catalog
from objectwise.metrics import box_iou


def test_digits_start_apart_and_touching_ones_touch(fake_mnist):
    def first(name, split):
        return list(itertools.islice(catalog.SETS[name].examples(split, 0, fake_mnist), 30))

    clips = first("moving_mnist", "test")
    assert {int((clip["digits"][0] >= 0).sum()) for clip in clips} == {0, 1, 2}
    assert all(float(box_iou(*clip["boxes"][0])) == 0 and (clip["digits"] == clip["digits"][0]).all() for clip in clips)
    assert max(abs(np.diff(clip["boxes"], axis=0)).max() for clip in clips) <= 11
    np.testing.assert_array_equal(first("moving_mnist_frames", "test")[12]["image"], clips[1]["frames"][2])
    assert any((clip["digits"] != clip["digits"][0]).any() for clip in first("moving_mnist_harder", "test"))
    assert {ndimage.label(x["image"][..., 0] > 0)[1] for x in first("multi_mnist", "touching")} == {1}
