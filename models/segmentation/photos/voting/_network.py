"""The network by which each patch votes for a box and a mask."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from objectwise.layers.common import Shape

LEVELS = WHOLES, SINGLES = 0, 1  # A patch votes twice: for the whole that it is part of, and for one of a kind.
CELLS = 2  # Of a vote's mask, along the side of a patch.
_QUERY_SIZE, _ATTENTION_SIZE = 24, 32
_REACHES = (2.0, 8.0, 6.0)  # In patches, at which each attention falls to 1/e.
_SHARPNESS = 12.0
_USUAL_SIDE = 3.0  # In patches, from a patch to its box's edge.
_DOUBT = -2.0  # The logit of an untrained vote's quality, which is too low to be chosen.


class Votes(NamedTuple):
    """One level's, for N = h×w patches in reading order."""

    objectness: tf.Tensor  # [B,N] logits
    quality: tf.Tensor  # [B,N] logits of the IoU that the patch expects of its mask
    boxes: tf.Tensor  # [B,N,4]: top, left, bottom and right, in patches
    queries: tf.Tensor  # [B,N,Q]
    keys: tf.Tensor  # [B,CELLS×h,CELLS×w,Q]


class VoteNetwork(keras.Layer):
    """Takes several blocks' features [B,h,w,D], and returns the `Votes` of each level."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, policy = width, self.dtype_policy

        def dense(units: int, name: str, start: str = "glorot_uniform") -> keras.Layer:
            return keras.layers.Dense(units, kernel_initializer=start, dtype=policy, name=name)

        def convolution(name: str, gap: int = 1) -> keras.Layer:
            return keras.layers.Conv2D(
                width, 3, padding="same", dilation_rate=gap, activation="gelu", dtype=policy, name=name
            )

        self.embed = dense(width + 2 * _ATTENTION_SIZE, "embed")
        self.place, self.attend = dense(width, "place"), dense(_ATTENTION_SIZE, "attend")
        self.gather = dense(width, "gather", "zeros")
        self.shared = [convolution(f"shared_{gap}", gap) for gap in (1, 2, 3)]
        self.own = [convolution(f"own_{level}") for level in LEVELS]
        self.norms = [keras.layers.LayerNormalization(dtype=policy, name=f"norm_{index}") for index in range(5)]
        self.judge = [dense(6, f"judge_{level}", "zeros") for level in LEVELS]
        self.query = [dense(_QUERY_SIZE, f"query_{level}") for level in LEVELS]
        self.key = dense(CELLS**2 * _QUERY_SIZE, "key")

    def build(self, features_shape: Shape) -> None:
        self.gains = self.add_weight(shape=(3,), initializer="ones", autocast=False, name="gains")
        others = (self.attend, *self.shared, *self.own, *self.norms, *self.judge, *self.query, self.key)
        sizes = [(self.embed, features_shape[-1]), (self.place, 8), (self.gather, self.width + 4)]
        for layer, size in (*sizes, *((layer, self.width) for layer in others)):
            layer.build((None, None, None, size))

    def call(self, features: tf.Tensor) -> list[Votes]:
        batch, rows, columns = tf.unstack(tf.shape(features)[:3])
        places = tf.stack(tf.meshgrid(tf.range(rows), tf.range(columns), indexing="ij"), axis=-1)
        places = tf.cast(tf.reshape(places, (-1, 2)), tf.float32) + 0.5
        apart = tf.sqrt(sum((x[:, None] - x) ** 2 for x in tf.unstack(places, axis=1)))

        def flat(grid: tf.Tensor) -> tf.Tensor:
            return tf.cast(tf.reshape(grid, (batch, -1, grid.shape[-1])), tf.float32)

        def as_grid(*parts: tf.Tensor) -> tf.Tensor:
            return tf.reshape(tf.concat(parts, axis=-1), (batch, rows, columns, sum(x.shape[-1] for x in parts)))

        hidden, near, far = tf.split(self.embed(features), [self.width, _ATTENTION_SIZE, _ATTENTION_SIZE], axis=-1)
        spreads = [_spread(_attention(flat(x), apart / _REACHES[i]), places) for i, x in enumerate((near, far))]
        hidden += self.place(as_grid(*spreads))
        for norm, convolution in zip(self.norms, self.shared, strict=False):
            normal = norm(hidden)
            if convolution is self.shared[-1]:  # By now a patch knows enough to tell its object from the next one.
                weights = _attention(flat(self.attend(normal)), apart / _REACHES[2])
                hidden += self.gather(as_grid(_spread(weights, places), weights @ flat(normal)))
            hidden += convolution(normal)

        def votes(level: int, normal: tf.Tensor) -> Votes:
            own = self.norms[4](hidden + self.own[level](normal))
            judged = flat(self.judge[level](own))
            sides = _USUAL_SIDE * tf.exp(tf.clip_by_value(judged[..., 2:] / 2, -4, 4))
            boxes = tf.concat([places - sides[..., :2], places + sides[..., 2:]], axis=-1)
            keys = tf.cast(tf.nn.depth_to_space(self.key(own), CELLS), tf.float32)
            keys = tf.ensure_shape(keys, (None, None, None, _QUERY_SIZE))
            return Votes(judged[..., 0], judged[..., 1] + _DOUBT, boxes, flat(self.query[level](own)), keys)

        normal = self.norms[3](hidden)
        return [votes(level, normal) for level in LEVELS]

    def mask_logits(self, votes: Votes, voters: tf.Tensor) -> tf.Tensor:
        """Returns the masks of some patches [B,V], as [B,V,CELLS×h,CELLS×w].

        A cell is in a mask if its key suits the query, it lies in the box, and its patch votes for much the same box.
        """
        batch, height, width = tf.unstack(tf.shape(votes.keys)[:3])
        every = tf.stop_gradient(votes.boxes)
        boxes, queries = (tf.gather(x, voters, batch_dims=1) for x in (every, votes.queries))
        agreed = tf.reshape(box_iou(boxes[:, :, None], every[:, None]), (batch, -1, height // CELLS, width // CELLS))
        agreed = tf.repeat(tf.repeat(agreed, CELLS, axis=3), CELLS, axis=2)

        def depth_inside(axis: int, cells: tf.Tensor) -> tf.Tensor:
            places = (tf.cast(tf.range(cells), tf.float32) + 0.5) / CELLS
            start, end = boxes[..., axis, None], boxes[..., axis + 2, None]
            return tf.clip_by_value(tf.minimum(places - start, end - places) / (0.5 + 0.15 * (end - start)), -4, 1)

        down, across = (1.5 * self.gains[1] * depth_inside(*x) - 2 * self.gains[2] for x in enumerate((height, width)))
        suited = tf.einsum("bvq,bhwq->bvhw", queries * (0.5 / _QUERY_SIZE**0.5), votes.keys)
        return suited + 4 * self.gains[0] * agreed + down[..., None] + across[:, :, None]


def box_iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Takes corners [...,4], which broadcast."""
    ones, others = tf.unstack(first, 4, axis=-1), tf.unstack(second, 4, axis=-1)
    down, across = (tf.nn.relu(tf.minimum(ones[x + 2], others[x + 2]) - tf.maximum(ones[x], others[x])) for x in (0, 1))
    areas = sum((x[2] - x[0]) * (x[3] - x[1]) for x in (ones, others))
    return down * across / (areas - down * across + 1e-6)


def _attention(vectors: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
    vectors = tf.nn.l2_normalize(vectors, axis=-1)
    return tf.nn.softmax(tf.matmul(_SHARPNESS * vectors, vectors, transpose_b=True) - penalty)


def _spread(weights: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Returns the way to the middle of the patches that each one attends to, and their deviation: [B,N,4]."""
    mean, square = tf.split(tf.tensordot(weights, tf.concat([places, places**2], axis=-1), 1), 2, axis=-1)
    spread = tf.concat([mean - places, tf.sqrt(tf.nn.relu(square - mean**2) + 0.1)], axis=-1) / _USUAL_SIDE
    return tf.ensure_shape(spread, (None, None, 4))
