"""Turns one picture's votes into rough masks that hardly overlap."""

from typing import NamedTuple

import tensorflow as tf

from objectwise.models.segmentation.photos.voting._network import CELLS, VoteNetwork, Votes

_MOST_CANDIDATES, _MOST_VOTERS = 128, 1024  # Of a level.
_SAME = 0.6  # The IoU above which a vote is averaged into a better one.
_SIZE_POWER, _USUAL_PATCHES = 0.12, 20.0  # Small things are more often parts or specks.
_ORDER_POWER = 0.35  # But of two that are sure enough, the larger is more often a clump.
_NEW_SHARE = 0.5  # Of a candidate, which better ones must have left free.
_NESTED, _HOST_RATIO = 1.1, 5.0  # One that is so many times as sure as needed may lie on one so many times as large.
_SURER, _SURE_HOST = 1.3, 0.8  # But it is a part of one that is so many times as sure as itself, and so sure.
_MOST_BORDER = 0.85  # What has more of the picture's border is the backdrop.
_LEAST_VOTED = 0.45  # The mean objectness that the votes must give what is left of a group.
_NOTHING = 1e9  # An area.
_FILLED_SHARE = 0.5  # An object that has this much of a group gets the rest too.
_LEFT_SHARE, _FEWEST_LEFT = 0.4, 3  # A group with this much left over, and this many patches, is an object.


class Rough(NamedTuple):
    masks: tf.Tensor  # [M,CELLS×h,CELLS×w], from 0 to 1
    scores: tf.Tensor  # [M]

    def taking(self, indices: tf.Tensor) -> "Rough":
        return Rough(tf.gather(self.masks, indices), tf.gather(self.scores, indices))

    def areas(self) -> tf.Tensor:
        """In patches."""
        return tf.reduce_sum(tf.cast(self.masks > 0.5, tf.float32), axis=(1, 2)) / CELLS**2


def joined(*parts: Rough) -> Rough:
    return Rough(*(tf.concat(values, axis=0) for values in zip(*parts, strict=True)))


def candidates(network: VoteNetwork, votes: Votes, least: float) -> Rough:
    """A vote scores well if its patch is sure of it, the patches in its mask agree, and they look like an object."""
    objectness, quality = tf.sigmoid(votes.objectness[0]), tf.sigmoid(votes.quality[0])
    voters = tf.math.top_k(quality * objectness, tf.minimum(tf.size(quality), _MOST_VOTERS)).indices
    masks = tf.sigmoid(network.mask_logits(votes, voters[None])[0])
    members = tf.nn.avg_pool2d(tf.transpose(masks, (1, 2, 0))[None], CELLS, CELLS, "VALID")
    members = tf.cast(tf.reshape(members, (-1, tf.size(voters))) > 0.45, tf.float32)  # [N,V]
    areas, shared = tf.reduce_sum(members, axis=0), tf.matmul(members, members, transpose_a=True)
    iou = shared / (areas[:, None] + areas - shared + 1e-6)
    voting = tf.gather(members, voters)
    agreement = tf.reduce_sum(voting * iou, axis=0) / (tf.reduce_sum(voting, axis=0) + 1e-6)
    on_object = tf.linalg.matvec(members, objectness, transpose_a=True) / (areas + 1e-6)
    scores = tf.gather(quality, voters) * agreement * tf.sqrt(on_object)
    best = tf.image.non_max_suppression_overlaps(iou, scores, _MOST_CANDIDATES, _SAME, least)
    allies = tf.cast(tf.gather(iou, best) > _SAME, tf.float32) * scores
    averaged = tf.tensordot(allies / tf.reduce_sum(allies, axis=1, keepdims=True), masks, 1)
    return Rough(averaged, tf.gather(scores, best))


def by_size(rough: Rough, weight: float) -> Rough:
    return rough._replace(scores=weight * rough.scores * (rough.areas() / _USUAL_PATCHES) ** _SIZE_POWER)


def elected(rough: Rough, least: float) -> Rough:
    """Goes from the best candidate down, and keeps those that are largely new."""
    rough = rough.taking(tf.where((rough.scores > least) & ~_are_backdrop(rough.masks))[:, 0])
    inside, areas = tf.cast(rough.masks > 0.5, tf.float32), CELLS**2 * rough.areas()
    lies_in = (tf.einsum("mhw,nhw->mn", inside, inside) > 0.9 * areas[:, None]) & (areas > _HOST_RATIO * areas[:, None])
    is_part = tf.reduce_any(lies_in & (rough.scores > tf.maximum(_SURER * rough.scores[:, None], _SURE_HOST)), axis=1)
    rough = rough.taking(tf.where(~is_part)[:, 0])
    rough = rough.taking(
        tf.argsort(rough.scores * (rough.areas() + 1) ** -_ORDER_POWER, direction="DESCENDING", stable=True)
    )

    def consider(state: tuple[tf.Tensor, tf.Tensor], one: Rough) -> tuple[tf.Tensor, tf.Tensor]:
        area, smallest = tf.reduce_sum(one.masks), state[0]  # For each cell, the smallest area that has it.
        is_free = smallest > tf.where(one.scores > _NESTED * least, _HOST_RATIO * area, _NOTHING / 2)
        is_kept = tf.reduce_sum(one.masks * tf.cast(is_free, tf.float32)) > _NEW_SHARE * area
        return tf.where(is_kept & (one.masks > 0), tf.minimum(smallest, area), smallest), is_kept

    masks = tf.pad(tf.cast(rough.masks > 0.5, tf.float32), [(1, 0), (0, 0), (0, 0)])  # A scan cannot be empty.
    kept = tf.scan(consider, Rough(masks, tf.pad(rough.scores, [(1, 0)])), (masks[0] + _NOTHING, tf.constant(False)))[1]
    return rough.taking(tf.where(kept[1:])[:, 0])


def without_backdrop(rough: Rough) -> Rough:
    return rough.taking(tf.where(~_are_backdrop(rough.masks))[:, 0])


def _are_backdrop(masks: tf.Tensor) -> tf.Tensor:
    border = tf.concat([masks[:, 0], masks[:, -1], masks[:, :, 0], masks[:, :, -1]], axis=1)
    return tf.reduce_mean(tf.cast(border > 0.5, tf.float32), axis=1) >= _MOST_BORDER


def with_groups(
    rough: Rough, groups: tf.Tensor, objectness: tf.Tensor, voted: tf.Tensor, least_logit: float, score: float
) -> Rough:
    """Lays smaller masks over larger ones, and lets the groups [h,w] of like patches complete them.

    A group that they leave mostly alone becomes an object if its mean `objectness` is above `least_logit`.
    """
    rough = rough.taking(tf.argsort(rough.areas(), stable=True))
    masks = rough.masks * tf.math.cumprod(1 - tf.clip_by_value(2 * rough.masks - 0.5, 0, 1), exclusive=True)
    count = tf.reduce_max(groups) + 1
    cells = tf.one_hot(tf.repeat(tf.repeat(groups, CELLS, axis=0), CELLS, axis=1) - 1, count, axis=0)
    sizes, covered = tf.reduce_sum(cells, axis=(1, 2)), tf.reduce_sum(masks, axis=0)
    owned = tf.einsum("mhw,ghw->mg", tf.cast(masks > 0.5, tf.float32), cells)
    fills = tf.cast(owned > _FILLED_SHARE * sizes, tf.float32)
    masks = tf.maximum(masks, tf.tensordot(fills, cells, 1) * 0.7 * tf.cast(covered - masks < 0.5, tf.float32))

    left = cells * tf.cast(covered < 0.25, tf.float32)
    logits = tf.math.unsorted_segment_mean(objectness, groups - 1, count)
    enough = tf.reduce_sum(left, axis=(1, 2)) >= tf.maximum(_LEFT_SHARE * sizes, _FEWEST_LEFT * CELLS**2)
    on_object = tf.einsum("ghw,hw->g", left, tf.repeat(tf.repeat(tf.sigmoid(voted), CELLS, axis=0), CELLS, axis=1))
    enough &= on_object >= _LEAST_VOTED * tf.reduce_sum(left, axis=(1, 2))
    others = Rough(0.9 * left, score * tf.sigmoid(logits)).taking(tf.where(enough & (logits > least_logit))[:, 0])
    both = joined(rough._replace(masks=masks), others)
    return both.taking(tf.where(both.areas() > 0)[:, 0])
