"""Carries slots from frame to frame: each patch takes those of the remembered patches that are most like it."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from objectwise.data.example import IGNORED_BYTE
from objectwise.models.core import serving
from objectwise.models.core.base import Endpoint, Tensors, graph_function
from objectwise.models.segmentation.photos import packing, rasters

_RECENT = 5  # Frames that are remembered, beside the first.
_NEIGHBOURS, _TEMPERATURE = 5, 0.1
_RADIUS = 0.25  # How far a patch may move between frames, as a share of the side of a square of the frame's area.
_FAR_PENALTY = 0.1  # What a patch of the first frame loses in cosine beyond that radius, when following a mask.
_NEW_SHARE, _NEW_SCORE = 0.8, 0.5  # A group is a new object if this much of it was backdrop, and it scores this.


class Patches(NamedTuple):
    pixels: tf.Tensor  # [B,H,W,3]
    vectors: tf.Tensor  # [B,h,w,D], of unit length
    objectness: tf.Tensor  # [B,h,w], logits


class Memory(NamedTuple):
    """The first frame and the most recent ones, oldest first."""

    vectors: tf.Tensor  # [B,M,N,D]
    shares: tf.Tensor  # [B,M,N,K]
    identities: tf.Tensor  # int32 [B,K]. The backdrop and unused slots have 0.
    newest: tf.Tensor  # int32 [B]: the identity that was given last, or -1 if no new objects are admitted.

    def pack(self) -> tf.Tensor:
        """Returns one float32 tensor [B,S], which begins with the integers."""
        integers = tf.cast(tf.concat([self.identities, self.newest[:, None]], axis=1), tf.float32)
        rows = packing.pack(self.vectors, self.shares)
        return tf.concat([integers, tf.reshape(rows, (tf.shape(rows)[0], -1))], axis=1)

    @classmethod
    def unpack(cls, state: tf.Tensor, patches: Patches, num_slots: int) -> "Memory":
        batch, rows, columns = tf.unstack(tf.shape(patches.objectness))
        integers, width = tf.cast(state[:, : num_slots + 1], tf.int32), patches.vectors.shape[-1]
        packed, shape = (
            state[:, num_slots + 1 :],
            (batch, 1 + _RECENT, rows * columns, packing.row_length(width, num_slots)),
        )
        fault = "state: expected the last one that this model gave, for frames of this batch and aspect."
        with tf.control_dependencies([tf.Assert(tf.size(packed) == tf.reduce_prod(shape), [fault])]):
            vectors, shares = packing.unpack(tf.reshape(packed, shape), width, num_slots)
        return cls(vectors, shares, tf.ensure_shape(integers[:, :-1], (None, num_slots)), integers[:, -1])


def _flat(grid: tf.Tensor) -> tf.Tensor:
    return tf.reshape(grid, (tf.shape(grid)[0], -1, *grid.shape[3:]))


def _first(patches: Patches, shares: tf.Tensor, identities: tf.Tensor, newest: tf.Tensor) -> Memory:
    vectors, shares = (tf.repeat(_flat(x)[:, None], 1 + _RECENT, axis=1) for x in (patches.vectors, shares))
    return Memory(vectors, shares, identities, newest)


def from_groups(patches: Patches, groups: tf.Tensor, num_slots: int) -> Memory:
    newest, slots = tf.reduce_max(groups, (1, 2)), tf.range(num_slots)
    return _first(patches, tf.one_hot(groups, num_slots), tf.where(slots <= newest[:, None], slots, 0), newest)


def from_mask(patches: Patches, mask: tf.Tensor, num_slots: int) -> Memory:
    values = tf.range(IGNORED_BYTE + 1)
    counts = tf.math.bincount(tf.reshape(mask, (tf.shape(mask)[0], -1)), minlength=256, maxlength=256, axis=-1)
    present = (counts > 0) & (values > 0) & (values < IGNORED_BYTE)
    fits = tf.reduce_all(tf.math.count_nonzero(present, axis=1) < num_slots)
    with tf.control_dependencies([tf.Assert(fits, [f"mask: expected at most {num_slots - 1} objects."])]):
        ascending = tf.sort(tf.where(present, values, IGNORED_BYTE))[:, : num_slots - 1]
    identities = tf.ensure_shape(tf.pad(ascending % IGNORED_BYTE, [(0, 0), (1, 0)]), (None, num_slots))
    grid = tf.shape(patches.objectness)[1:]
    fine = tf.image.resize(mask[..., None], grid * rasters.FINE, "nearest")[..., 0]
    shares = tf.one_hot(tf.where(fine == IGNORED_BYTE, -1, slots_of(fine, identities)), num_slots)
    shares = tf.nn.avg_pool2d(shares, rasters.FINE, rasters.FINE, "VALID")
    return _first(patches, shares, identities, tf.fill(tf.shape(mask)[:1], -1))


def slots_of(mask: tf.Tensor, identities: tf.Tensor) -> tf.Tensor:
    """Returns the slot of each pixel of a mask. Values that no slot has go to the backdrop."""
    matches = (tf.range(IGNORED_BYTE + 1)[:, None] == identities[:, None]) & (identities[:, None] > 0)
    table = tf.reduce_sum(tf.where(matches, tf.range(identities.shape[1]), 0), axis=-1)
    return tf.gather(table, mask, batch_dims=1)


def advance(memory: Memory, patches: Patches, groups: tf.Tensor) -> Memory:
    """Returns the memory with this frame as its last. `groups` [B,h,w] are this frame's own, and may be new objects."""
    shares = _votes(memory, patches)
    members = tf.one_hot(_flat(groups), shares.shape[-1])  # [B,N,G]
    weights = tf.math.divide_no_nan(members, tf.reduce_sum(members, axis=1, keepdims=True))
    by_group = tf.matmul(weights, shares, transpose_a=True)  # [B,G,K]

    scores = tf.sigmoid(tf.einsum("bng,bn->bg", weights, _flat(patches.objectness)))
    new = (by_group[..., 0] > _NEW_SHARE) & (scores > _NEW_SCORE) & (memory.newest >= 0)[:, None]
    memory, shares = _admit(memory, shares, members, new & (tf.range(shares.shape[-1]) > 0))

    def appended(past: tf.Tensor, now: tf.Tensor) -> tf.Tensor:
        return tf.concat([past[:, :1], past[:, 2:], now[:, None]], axis=1)

    vectors = appended(memory.vectors, _flat(patches.vectors))
    return memory._replace(vectors=vectors, shares=appended(memory.shares, shares))


def _votes(memory: Memory, patches: Patches) -> tf.Tensor:
    batch, rows, columns = tf.unstack(tf.shape(patches.objectness))
    index = tf.range(rows * columns)
    apart = tf.add_n([tf.cast(x[:, None] - x, tf.float32) ** 2 for x in (index // columns, index % columns)])
    far = tf.cast(apart > _RADIUS**2 * tf.cast(rows * columns, tf.float32), tf.float32)
    # With a mask, the first frame finds an object again anywhere. Without, it would claim each new one of its kind.
    first = tf.where(memory.newest < 0, _FAR_PENALTY, 2.0)
    penalty = tf.concat([first[:, None], tf.fill((batch, _RECENT), 2.0)], axis=1)  # [B,M]
    cosines = tf.einsum("bnd,bmpd->bnmp", _flat(patches.vectors), memory.vectors)
    nearest = tf.math.top_k(_flat_last(cosines - penalty[:, None, :, None] * far[:, None]), _NEIGHBOURS)
    voters = tf.gather(_flat(memory.shares), nearest.indices, batch_dims=1)  # [B,N,neighbours,K]
    return tf.reduce_sum(tf.nn.softmax(nearest.values / _TEMPERATURE)[..., None] * voters, axis=2)


def _flat_last(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, (tf.shape(x)[0], tf.shape(x)[1], -1))


def _admit(memory: Memory, shares: tf.Tensor, members: tf.Tensor, new: tf.Tensor) -> tuple[Memory, tf.Tensor]:
    """Gives each `new` group [B,G] a free slot and the next identity, while slots are free."""
    num_slots = shares.shape[-1]
    recent = tf.concat([memory.shares[:, 1:], shares[:, None]], axis=1)
    unseen = (tf.reduce_max(recent, (1, 2)) < 0.5) & (tf.range(num_slots) > 0)
    # Slots that were never used go first, so that a hidden object keeps its own for as long as can be.
    turn = tf.argsort(tf.argsort(tf.where(unseen, memory.identities, tf.int32.max), stable=True), stable=True)  # [B,K]
    queue = tf.cumsum(tf.cast(new, tf.int32), axis=1, exclusive=True)  # [B,G]
    given = new[..., None] & unseen[:, None] & (queue[..., None] == turn[:, None])  # [B,G,K]
    taken = tf.reduce_any(given, axis=1)
    fresh, newest = memory.newest[:, None] + 1 + turn, memory.newest + tf.math.count_nonzero(taken, 1, dtype=tf.int32)

    claimed = members @ tf.cast(given, tf.float32)  # [B,N,K]
    is_claimed, kept = tf.reduce_sum(claimed, axis=-1, keepdims=True), 1 - tf.cast(taken, tf.float32)
    shares = claimed + (1 - is_claimed) * shares * kept[:, None]
    return Memory(
        memory.vectors, memory.shares * kept[:, None, None], tf.where(taken, fresh, memory.identities), newest
    ), shares


def endpoints(
    look: Callable[[tf.Tensor], Patches], start: Callable[..., Tensors], step: Callable[..., Tensors]
) -> dict[str, Endpoint]:
    """Serves `start`, `start_from_mask` and `step`, for frames of any size."""
    free: dict[str, tuple[int | None, ...]] = {"frame": (None, None, None, 3)}
    frame = {"frame": tf.zeros((1, 28, 42, 3), tf.uint8)}
    look = graph_function(look, input_signature=[tf.TensorSpec(free["frame"], tf.uint8)])  # One graph for all.
    begin = graph_function(lambda frame: start(look(frame)), input_signature=[tf.TensorSpec(free["frame"], tf.uint8)])
    state = begin(frame["frame"])["state"]
    specs = [tf.TensorSpec(free["frame"], tf.uint8), tf.TensorSpec((None, None))]
    go_on = graph_function(lambda frame, state: step(look(frame), state), input_signature=specs)
    served = {
        "start": Endpoint(begin, frame, free),
        "start_from_mask": Endpoint(
            lambda frame, mask: start(look(frame), mask),
            frame | {"mask": tf.zeros((1, 28, 42), tf.uint8)},
            free | {"mask": (None, None, None)},
        ),
        "step": Endpoint(go_on, frame | {"state": state}, free | {"state": (None, None)}),
    }
    return served | {
        f"{name}_from_bytes": serving.any_size_files(served[name], "frame", 0) for name in ("start", "step")
    }
