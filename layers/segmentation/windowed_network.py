"""A network for Neural EM that reads and draws a window about each cluster."""

from typing import Any

import keras
from keras import ops

from objectwise.layers import windows
from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import NormalizedDense, Shape, Tensor, build_in_order
from objectwise.layers.segmentation.em_cells import SlotCell
from objectwise.layers.segmentation.em_networks import EmNetwork

MOTION_GEOMETRY = 4  # The cell's first features: the position and the velocity.
_TRACK = 7  # The memory's first numbers: the window's centre, the object's last place and move, and `moving`.


@stores_arguments
class WindowedNetwork(EmNetwork):
    """Learns an object once for all places. The window moves to the cluster's centre of mass, and a learned step on.

    A code ends with the window's centre, in half windows. `outside` is the logit or the mean beyond the window.
    """

    def __init__(self, cell: SlotCell, side: int, hidden_size: int, outside: float, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self.memory_size = _TRACK + cell.units

    def build(self, errors_shape: Shape) -> None:
        self.image_shape, policy = tuple(errors_shape[2:]), self.dtype_policy
        self.area, motion = self.side**2 * self.image_shape[2], MOTION_GEOMETRY + 7
        self.encode, self.decode = (
            NormalizedDense(self.hidden_size, "elu", dtype=policy, name=name) for name in ("encode", "decode")
        )
        self.out = keras.layers.Dense(self.area, kernel_initializer="zeros", dtype=policy, name="out")
        self.move = keras.layers.Dense(2, kernel_initializer="zeros", dtype="float32", name="move")
        self.encode.build((None, None, 2 * self.area))
        self.cell.build((None, None, motion + self.hidden_size))
        self.move.build((None, None, motion + self.cell.units))
        build_in_order([self.decode, self.out], (None, None, self.cell.units))

    def first_memory(self, centres: Tensor) -> Tensor:
        return ops.concatenate([centres, centres, super().first_memory(centres)[..., 4:]], axis=-1)

    def call(self, errors: Tensor, evidence: Tensor, memory: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
        track = ops.stop_gradient(memory[..., :_TRACK])
        centres, last_places, last_moves, was_moving = ops.split(track, (2, 4, 6), axis=-1)
        planes = (ops.stop_gradient(ops.moveaxis(x, -1, 2)) for x in (errors, evidence))  # Training is far cheaper so.
        errors, evidence = (windows.crop(x, centres[:, :, None], self.side) for x in planes)  # [B,K,C,side,side]
        offsets = windows.centre_of_mass(ops.relu(ops.mean(evidence, axis=2)))
        places, moving = centres + offsets, moving + ops.zeros_like(was_moving)
        mass, velocities = 4 * ops.mean(evidence, axis=(2, 3, 4))[..., None], was_moving * (places - last_places)
        motion = [4 * places / self.side, velocities, offsets, last_moves, mass, moving, was_moving]
        seen = ops.reshape(ops.concatenate([errors, evidence], axis=2), (-1, self.cell.num_slots, 2 * self.area))
        features = ops.concatenate([*motion, ops.cast(self.encode(seen), "float32")], axis=-1)
        output, state = self.recur(features, memory[..., _TRACK:])
        moves = 2 * self.move(ops.concatenate([*motion, output - 0.5], axis=-1))
        limit = ops.convert_to_tensor(self.image_shape[:2], "float32") / 2
        centres = ops.clip(places + moves, -limit, limit)
        codes = ops.concatenate([output, 2 * centres / self.side], axis=-1)
        return codes, ops.concatenate([centres, places, moving * moves, moving, state], axis=-1)

    def draw(self, codes: Tensor) -> Tensor:
        drawn = ops.cast(self.out(self.decode(codes[..., :-2])), "float32")
        patches = ops.reshape(drawn, (-1, codes.shape[1], self.image_shape[2], self.side, self.side))
        pasted = windows.paste(patches - self.outside, codes[:, :, None, -2:] * self.side / 2, self.image_shape[:2])
        return self.as_pixels(ops.moveaxis(pasted + self.outside, 2, -1), codes.shape[1])
