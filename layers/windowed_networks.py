"""Networks for Neural EM that read and draw a window about each cluster, and so learn an object once for all places."""

from typing import Any

import keras
from keras import ops

from objectwise.layers import windows
from objectwise.layers.common import NormalizedDense, Shape, Tensor, build_in_order
from objectwise.layers.em_cells import SlotCell
from objectwise.layers.em_networks import EmNetwork

MOTION_GEOMETRY = 4  # The cell's first features: the position and the velocity.
_TRACK = 7  # The memory's first numbers: the window's centre, the object's last place and move, and `moving`.
_REACH = 4  # Pixels. How far from its predicted place a template is sought.
_UPDATE_UNITS = 8


class WindowedNetwork(EmNetwork):
    """The window moves to the cluster's centre of mass, and then by a learned step.

    A code ends with the window's centre, in half windows. `outside` is the logit or the mean beyond the window.
    """

    def __init__(self, cell: SlotCell, side: int, hidden_size: int, outside: float, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self.side, self.hidden_size, self.outside = side, hidden_size, outside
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
        errors, evidence = (self.cut(x, memory[..., :2], self.side) for x in (errors, evidence))
        offsets = windows.centre_of_mass(ops.relu(ops.mean(evidence, axis=2)))
        return self.follow(errors, evidence, offsets, 0.0, memory, moving)

    def cut(self, images: Tensor, centres: Tensor, side: int) -> Tensor:
        """Returns windows [B,K,C,side,side] of [B,K,H,W,C]. Training is cheaper, and no worse, with no gradient here."""
        return ops.stop_gradient(windows.crop(ops.moveaxis(images, -1, 2), centres[:, :, None], side))

    def follow(
        self, errors: Tensor, evidence: Tensor, offsets: Tensor, middles: Tensor, memory: Tensor, moving: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Takes each object's windows, its `offsets` from where it was expected, and its `middles` in its window."""
        track = ops.stop_gradient(memory[..., :_TRACK])
        centres, last_places, last_moves, was_moving = ops.split(track, (2, 4, 6), axis=-1)
        places, moving = centres + offsets, moving + ops.zeros_like(was_moving)
        mass, velocities = 4 * ops.mean(evidence, axis=(2, 3, 4))[..., None], was_moving * (places - last_places)
        motion = [4 * (places + middles) / self.side, velocities, offsets, last_moves, mass, moving, was_moving]
        seen = ops.reshape(ops.concatenate([errors, evidence], axis=2), (-1, self.cell.num_slots, 2 * self.area))
        features = ops.concatenate([*motion, ops.cast(self.encode(seen), "float32")], axis=-1)
        output, state = self.recur(features, memory[..., _TRACK : _TRACK + self.cell.units])
        moves = 2 * self.move(ops.concatenate([*motion, output - 0.5], axis=-1))
        limit = ops.convert_to_tensor(self.image_shape[:2], "float32") / 2
        centres = ops.clip(places + moves, -limit, limit)
        codes = ops.concatenate([output, 2 * centres / self.side], axis=-1)
        return codes, ops.concatenate([centres, places, moving * moves, moving, state], axis=-1)

    def patches(self, codes: Tensor) -> Tensor:
        return ops.cast(self.out(self.decode(codes[..., -2 - self.cell.units : -2])), "float32")

    def draw(self, codes: Tensor) -> Tensor:
        patches = ops.reshape(self.patches(codes), (-1, codes.shape[1], self.image_shape[2], self.side, self.side))
        pasted = windows.paste(patches - self.outside, codes[:, :, None, -2:] * self.side / 2, self.image_shape[:2])
        return self.as_pixels(ops.moveaxis(pasted + self.outside, 2, -1), codes.shape[1])


class TemplateNetwork(WindowedNetwork):
    """Also remembers a picture of its object, finds that in each frame, and updates it pixel by pixel.

    So it groups objects that it has never seen, by their common motion. A code starts with the picture.
    """

    def build(self, errors_shape: Shape) -> None:
        super().build(errors_shape)
        self.memory_size += self.area
        exact = {"dtype": "float32", "autocast": False}
        # Weigh the matches with the frame and with the cluster's share of it, and the distance.
        self.search = self.add_weight((3,), "zeros", name="search", **exact)
        self.from_pixel = self.add_weight((3, _UPDATE_UNITS), "he_normal", name="from_pixel", **exact)
        self.to_pixel = self.add_weight((_UPDATE_UNITS,), "zeros", name="to_pixel", **exact)
        self.from_cell = keras.layers.Dense(_UPDATE_UNITS, dtype="float32", name="from_cell")
        self.from_cell.build((None, None, self.cell.units))

    def call(self, errors: Tensor, evidence: Tensor, memory: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
        centres, known = memory[..., :2], ops.stop_gradient(memory[..., _TRACK - 1 : _TRACK])
        template = ops.reshape(memory[..., -self.area :], (-1, *errors.shape[1:2], errors.shape[-1], *[self.side] * 2))
        frame, picture = ops.sum(evidence, axis=1, keepdims=True), ops.stop_gradient(ops.mean(template, axis=2))
        wide = [ops.mean(self.cut(x, centres, self.side + 2 * _REACH), axis=2) for x in (frame, evidence)]
        weights, shifts = ops.exp(3 * self.search), windows.from_middle(2 * _REACH + 1) ** 2
        scores = 0.3 * sum(weights[index] * windows.matches(picture, x) for index, x in enumerate(wide))
        scores -= 0.1 * weights[2] * (shifts[:, None] + shifts)
        chances = ops.reshape(ops.softmax(ops.reshape(scores, (-1, scores.shape[-1] ** 2))), (-1, *scores.shape[1:]))
        # Until the objects move, there is no picture to find: it is the cluster's pixels, about their centre of mass.
        offsets = known * windows.centre_of_mass(chances) + (1 - known) * windows.centre_of_mass(wide[1])
        errors, evidence, frame = (self.cut(x, centres + offsets, self.side) for x in (errors, evidence, frame))
        codes, rest = self.follow(errors, evidence, offsets, windows.centre_of_mass(picture), memory, moving)

        old, evidence, frame = (ops.reshape(x, (-1, x.shape[1], self.area)) for x in (template, evidence, frame))
        biases, new = self.from_cell(codes[..., :-2] - 0.5), 0.7 * old + 0.3 * evidence
        for unit in range(_UPDATE_UNITS):
            total = sum(self.from_pixel[index, unit] * x for index, x in enumerate((old, evidence, frame)))
            new += self.to_pixel[unit] * ops.relu(total + biases[..., unit, None])
        new = known * ops.clip(new, 0, 1) + (1 - known) * evidence
        return ops.concatenate([new, codes], axis=-1), ops.concatenate([rest, new], axis=-1)

    def patches(self, codes: Tensor) -> Tensor:
        return codes[..., : self.area] + 0.1 * super().patches(codes)
