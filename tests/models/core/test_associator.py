"""`Associator` on streams of boxes whose true identities are known."""

import numpy as np
import pytest

from objectwise.models import Associator


def box(x, y=0.0, side=20.0):
    return [x, y, side, side]


def test_five_hundred_objects_in_any_order_keep_their_identities():
    rng, associator, names = np.random.default_rng(0), Associator(), np.zeros((12, 500), int)
    homes = np.mgrid[:25, :20].reshape(2, -1).T * 40.0
    for frame, row in enumerate(names):
        order = rng.permutation(500)
        row[order] = associator.update([box(*(homes[x] + 3 * frame + rng.normal(size=2))) for x in order])
    assert (names == names[0]).all()
    assert len(set(names[0])) == 500


def test_a_hidden_object_is_found_on_its_course_until_its_time_is_up():
    for gap, expected in ((8, 1), (11, 2)):
        associator = Associator(lost_frames=10)
        for frame in range(10 + gap):
            associator.update([box(6 * frame)] * (frame < 10))
        assert associator.update([box(6 * (10 + gap))]).tolist() == [expected]


def test_looks_tell_apart_two_that_meet_and_turn_back():
    def names(looks):
        associator = Associator()
        for apart in (*range(30, 0, -2), *range(0, 30, 2)):
            found = associator.update([box(-apart), box(apart)], vectors=looks)
        return found.tolist()

    assert names(None) == [2, 1]
    assert names(np.eye(2)) == [1, 2]


def test_a_weak_detection_goes_on_with_a_track_but_starts_none():
    associator = Associator(hits=1)
    associator.update([box(0)], [0.9])
    assert associator.update([box(1), box(99)], [0.2, 0.2]).tolist() == [1, 0]


def test_the_cameras_motion_is_not_the_objects():
    associator = Associator(hits=1)
    associator.update([box(0), box(90)])
    assert associator.update([box(90), box(180)], camera=[[1, 0, 90], [0, 1, 0]]).tolist() == [1, 2]


def test_no_identity_is_used_again_after_a_cut():
    associator = Associator()
    for expected in range(1, 300):
        assert associator.update([box(0)]).tolist() == [expected]
        associator.end_tracks()


def test_a_cell_that_divides_starts_two_tracks_that_name_it():
    associator = Associator(divides=True)
    for _ in range(5):
        associator.update([box(40, 40, 30), box(200)])
    first, second, other = associator.update([box(33, 45), box(57, 45), box(200)]).tolist()
    assert (associator.parents, other) == ({first: 1, second: 1}, 2)
    assert {first, second} == {3, 4}
    assert 1 not in associator.identities


@pytest.mark.parametrize("arguments", [([[0, 0, 0, 5]],), ([[0, 0, 5]],), ([box(np.nan)],), ([box(0)], [1, 1])])
def test_wrong_boxes_are_refused(arguments):
    with pytest.raises(ValueError, match=r"boxes must|for each box"):
        Associator().update(*arguments)
