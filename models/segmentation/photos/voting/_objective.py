"""Teaches some patches of each labelled object its box and its mask, and every patch whether it is on one."""

import tensorflow as tf

from objectwise.data.example import BACKGROUND, IGNORED_BYTE
from objectwise.models.segmentation.photos.voting._network import CELLS, VoteNetwork, Votes, box_iou

LABEL_CELLS = 3 * CELLS  # Along the side of a patch.
VOTERS = 24  # Patches that a step teaches, in each picture and level.
_EVENNESS = 0.65  # At 1, objects of all sizes would be drawn equally often.

_cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits


def vote_loss(network: VoteNetwork, votes: Votes, label: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    """Takes a uint8 label [B,LABEL_CELLS×h,LABEL_CELLS×w] and uniform draws [B,VOTERS]. Returns [B]."""
    middle = slice(LABEL_CELLS // 2, None, LABEL_CELLS)
    owners = tf.cast(tf.reshape(label[:, middle, middle], tf.shape(votes.objectness)), tf.int32)
    known = tf.cast(owners != IGNORED_BYTE, tf.float32)
    on_object = known * tf.cast(owners != BACKGROUND, tf.float32)
    misjudged = tf.reduce_sum(known * _cross_entropy(on_object, votes.objectness), axis=1)

    sizes = tf.gather(tf.reduce_sum(tf.one_hot(owners, IGNORED_BYTE + 1), axis=1), owners, batch_dims=1)
    ends = tf.cumsum(on_object * sizes**-_EVENNESS, axis=1)
    voters = tf.minimum(tf.searchsorted(ends, draws * ends[:, -1:], "right"), tf.shape(owners)[1] - 1)
    masks, boxes = _objects_under(label, tf.gather(owners, voters, batch_dims=1))
    logits = network.mask_logits(votes, voters)

    def total(cells: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(cells, axis=(2, 3))

    chance, chosen = tf.sigmoid(logits), tf.cast(logits > 0, tf.float32)
    dice = (2 * total(chance * masks) + 1) / (total(chance**2) + total(masks**2) + 1)
    iou = total(chosen * masks) / (total(chosen + masks - chosen * masks) + 1e-6)
    losses = 2 * (1 - dice) + 0.5 * total(_cross_entropy(masks, logits)) / (total(masks) + 20)
    losses -= tf.math.log(box_iou(tf.gather(votes.boxes, voters, batch_dims=1), boxes) + 1e-3)
    losses += _cross_entropy(iou, tf.gather(votes.quality, voters, batch_dims=1))
    # A picture of several objects has more to teach than one of a single object.
    weight = tf.sqrt(tf.minimum(tf.reduce_sum(on_object / sizes, axis=1), 4) / 4)
    return weight * tf.reduce_mean(losses, axis=1) + misjudged / (tf.reduce_sum(known, axis=1) + 30)


def _objects_under(label: tf.Tensor, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the masks [B,V,CELLS×h,CELLS×w] and boxes [B,V,4] of the objects with some numbers [B,V]."""
    fine = tf.cast(label[..., None] == tf.cast(owners, tf.uint8)[:, None, None], tf.float32)
    starts, ends = [], []
    for other_axis in (2, 1):
        filled = tf.reduce_max(fine, axis=other_axis)
        starts.append(tf.argmax(filled, axis=1, output_type=tf.int32))
        ends.append(tf.shape(filled)[1] - tf.argmax(filled[:, ::-1], axis=1, output_type=tf.int32))
    masks = tf.nn.avg_pool2d(fine, LABEL_CELLS // CELLS, LABEL_CELLS // CELLS, "VALID")
    return tf.transpose(masks, (0, 3, 1, 2)), tf.cast(tf.stack(starts + ends, axis=-1), tf.float32) / LABEL_CELLS
