"""A network for Neural EM that keeps a picture of each cluster's object, and finds it again in the next frame."""

import itertools
import math
from typing import Any

import keras
from keras import ops

from objectwise.layers import windows
from objectwise.layers.common import Shape, Tensor
from objectwise.layers.segmentation.em_cells import SlotCell
from objectwise.layers.segmentation.em_networks import EmNetwork

_REACH = 2  # Pixels a frame, on each axis.
_MOVES = list(itertools.product(range(-_REACH, _REACH + 1), repeat=2))
_FEATURES = 7


class TemplateNetwork(EmNetwork):
    """Suits rigid objects of any shape, such as digits, which a small dense decoder would blur.

    The cell sets how far the picture follows the evidence, and predicts its move. A code ends with the picture.
    """

    registers = True

    def __init__(self, cell: SlotCell, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self.rates, self.move = (
            keras.layers.Dense(units, kernel_initializer="zeros", dtype="float32", name=name)
            for units, name in ((4, "rates"), (len(_MOVES), "move"))
        )

    def build(self, errors_shape: Shape) -> None:
        self.image_shape, units = tuple(errors_shape[2:]), self.cell.units
        self.area = math.prod(self.image_shape)
        # The picture, the logits of its next move, its last move, and the cell's state.
        self.sections = (self.area, self.area + len(_MOVES), self.area + len(_MOVES) + 2)
        self.memory_size = self.sections[-1] + units
        self.cell.build((None, None, _FEATURES))
        self.rates.build((None, None, units))
        self.move.build((None, None, units + _FEATURES))
        self.log_sharpness = self.add_weight((), "ones", name="log_sharpness", dtype="float32", autocast=False)

    def call(self, errors: Tensor, evidence: Tensor, memory: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
        picture, _, last_move, state = ops.split(memory, self.sections, axis=-1)
        picture, errors, evidence = self._planes(picture), self._planes(errors), self._planes(evidence)
        excess = ops.relu(picture - ops.sum(evidence, axis=1, keepdims=True))  # The clusters' evidence is the frame.
        place = windows.centre_of_mass(ops.mean(picture, axis=2)) / (min(self.image_shape[:2]) / 4)
        amounts = [ops.sum(x, axis=(2, 3, 4))[..., None] / 20 for x in (picture, ops.abs(errors), excess)]
        features = ops.stop_gradient(ops.concatenate([last_move, place, *amounts], axis=-1))
        output, state = self.recur(features, state)
        grow, shrink, reach, fade = ops.unstack(self.rates(output - 0.5)[..., None, None, None], axis=2)
        # New ink is taken near the old, so that two clusters do not both take what neither explains.
        near = ops.tanh(5 * ops.exp(reach) * windows.blur(picture, 1.5))
        picture += 2 * ops.sigmoid(grow) * near * errors - ops.sigmoid(shrink) * excess
        picture = ops.clip(picture + ops.sigmoid(fade - 3) * (evidence - picture), 0, 1)
        picture = ops.where(amounts[0][..., None, None] > 0, picture, evidence)
        moves = ops.convert_to_tensor(_MOVES, "float32")
        steady = -0.3 * ops.minimum(ops.sum(ops.square(moves - last_move[:, :, None]), axis=-1), 4)
        logits = steady + self.move(ops.concatenate([features, output - 0.5], axis=-1))
        logits = ops.where(moving > 0, logits, -20 * ops.sum(ops.abs(moves), axis=-1))
        drawn = _mixed(_moved(picture), ops.softmax(logits))
        memory = ops.concatenate([self._flat(picture), logits, last_move, state], axis=-1)
        return ops.concatenate([output, self._flat(drawn)], axis=-1), memory

    def register(self, codes: Tensor, memory: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        picture, logits, _, state = ops.split(memory, self.sections, axis=-1)
        moved = _moved(self._planes(picture))
        overlaps = ops.sum(moved * self._planes(pixels[:, None])[:, :, None], axis=(3, 4, 5))
        chances = ops.softmax(logits + ops.exp(self.log_sharpness) * overlaps)
        picture = self._flat(_mixed(moved, chances))
        move = ops.matmul(chances, ops.convert_to_tensor(_MOVES, "float32"))
        memory = ops.concatenate([picture, logits, move, state], axis=-1)
        return ops.concatenate([codes[..., : -self.area], picture], axis=-1), memory

    def draw(self, codes: Tensor) -> Tensor:
        return self.as_pixels(codes[..., -self.area :], codes.shape[1])

    def _planes(self, pixels: Tensor) -> Tensor:
        return ops.moveaxis(ops.reshape(pixels, (-1, pixels.shape[1], *self.image_shape)), -1, 2)  # [B,K,C,H,W]

    def _flat(self, planes: Tensor) -> Tensor:
        return ops.reshape(ops.moveaxis(planes, 2, -1), (-1, planes.shape[1], self.area))


def _moved(planes: Tensor) -> Tensor:
    """Returns [B,K,moves,C,H,W]."""
    height, width = planes.shape[-2:]
    padded = ops.pad(planes, [(0, 0)] * 3 + [(_REACH, _REACH)] * 2)
    corners = [(_REACH - down, _REACH - right) for down, right in _MOVES]
    return ops.stack([padded[..., top : top + height, left : left + width] for top, left in corners], axis=2)


def _mixed(moved: Tensor, chances: Tensor) -> Tensor:
    return ops.sum(moved * chances[..., None, None, None], axis=2)
