"""The motion-content network, which predicts a video's next frames."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from objectwise.layers.arguments import stores_arguments
from objectwise.layers.common import Shape, check_axes, check_fixed, check_positive_integers, parse_sizes
from objectwise.layers.stacks import Stack, halvings
from objectwise.models.core.base import Endpoint, Model, Tensors, graph_function
from objectwise.models.core.images import unit_pixels
from objectwise.models.core.probability import cross_entropy

_WHITE = 0.85  # Black is minus this. At ±1, a black ground would drive the last tanh to where it learns no more.


@keras.saving.register_keras_serializable("objectwise")
@stores_arguments
class MotionContentNetwork(Model):
    """Predicts each next frame from the last one's content, and from the motion in the differences of those before.

    It takes frames [B,T,H,W,C] of any size, uint8 or floats in [0, 1], and looks at the last `given_frames`. In
    training, it is given the first of a clip and predicts the rest.

    Args:
        given_frames: how many frames it looks at.
        future_frames: how many it predicts. It may change after training.
        filters: the width at each scale, with commas between them. Each scale is half as large as the last.
        convolutions: the number of 3×3 convolutions at each scale of the content encoder and the decoder.
        motion_kernels: the side of the motion encoder's one convolution at each scale.
        gradient_weight: the weight of the error in the differences between neighbouring pixels.
        adversary_weight: β, the weight of the adversarial loss. With 0, there is no discriminator.
        adds_last_frame: whether the decoder draws only the change from the last frame. The paper's draws it all.
        content: whether there is a content encoder. Without one it is the paper's ConvLSTM, which sees whole frames.
        **kwargs: those of `Model`.

    Returns:
        `next_frames` [B,F,H,W,C] in [0, 1], and the `motion` [B,h,w,D] that the given frames leave in the ConvLSTM.

    Example:
        >>> model = MotionContentNetwork(2, 3, filters="4,4", convolutions="1,1", motion_kernels="3,3")
        >>> model(tf.zeros((1, 2, 10, 14, 1), tf.uint8))["next_frames"].shape
        TensorShape([1, 3, 10, 14, 1])

    Reference: Villegas et al., "Decomposing Motion and Content for Natural Video Sequence Prediction", 2017.
    """

    input_key = "frames"

    def __init__(
        self,
        given_frames: int = 10,
        future_frames: int = 10,
        filters: str = "64,128,256",
        convolutions: str = "2,2,3",
        motion_kernels: str = "5,5,7",
        gradient_weight: float = 1.0,
        adversary_weight: float = 0.0,
        adds_last_frame: bool = False,
        content: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive_integers(future_frames=future_frames)
        if given_frames < 2:
            raise ValueError(f"given_frames must be 2 or more, to show motion, not {given_frames}.")
        named = {"filters": filters, "convolutions": convolutions, "motion_kernels": motion_kernels}
        self._scales = [parse_sizes(name, text) for name, text in named.items()]
        if len(set(map(len, self._scales))) > 1:
            raise ValueError("filters, convolutions and motion_kernels must each have one number for every scale.")

    def _convolutions(
        self, name: str, inputs: int, widths: Sequence[int], kernel: int = 3, last: Any = "relu"
    ) -> Stack:
        activations, policy = ["relu"] * (len(widths) - 1) + [last], self.dtype_policy
        layers = [
            keras.layers.Conv2D(width, kernel, padding="same", activation=activation, dtype=policy, name=f"conv_{i}")
            for i, (width, activation) in enumerate(zip(widths, activations, strict=True))
        ]
        stack = Stack(layers, dtype=policy, name=name)
        stack.build((None, None, None, inputs))
        return stack

    def build(self, frames_shape: Shape) -> None:
        check_axes(self, frames_shape, "batch", "frames", "height", "width", "channels")
        check_fixed(self, frames_shape, "channels")
        self.channels, top, encoders = frames_shape[-1], self._scales[0][-1], 1 + self.content
        motion, content, residuals, decoders, finer = [], [], [], [], self.channels
        for scale, (width, depth, kernel) in enumerate(zip(*self._scales, strict=True)):
            motion.append(self._convolutions(f"motion_{scale}", finer, [width], kernel))
            content += [self._convolutions(f"content_{scale}", finer, [width] * depth)] if self.content else []
            residuals.append(self._convolutions(f"residual_{scale}", encoders * width, [width] * 2, last=None))
            widths = [width] * (depth - 1) + [finer]
            decoders.append(self._convolutions(f"decoder_{scale}", width, widths, last="relu" if scale else None))
            finer = width
        self.motion_encoder, self.content_encoder, self.residuals, self.decoders = motion, content, residuals, decoders
        self.gates = self._convolutions("gates", 2 * top, [4 * top], last=None)
        self.combiner = self._convolutions("combiner", encoders * top, [top, max(top // 2, 1), top])
        if self.adds_last_frame:  # It then starts as a copy of that frame.
            kernel = decoders[0].stack[-1].kernel
            kernel.assign(0.05 * kernel)
        if self.adversary_weight:
            policy, widths = self.dtype_policy, [self._scales[0][0] * 2**index for index in range(4)]
            pooling = keras.layers.GlobalAveragePooling2D(dtype=policy, name="mean")
            stack = [
                *halvings(widths, "leaky_relu", policy)[:-1],
                pooling,
                keras.layers.Dense(1, dtype=policy, name="out"),
            ]
            self.discriminator = Stack(stack, dtype=policy, name="discriminator")
            self.discriminator.build((None, None, None, frames_shape[1] * self.channels))

    def variable_groups(self) -> dict[str, list[keras.Variable]]:
        if not self.adversary_weight:
            return super().variable_groups()
        judge = self.discriminator
        return {"loss": self.variables_outside(judge), "discriminator_loss": judge.trainable_variables}

    def objective(self, batch: Tensors, noise: Tensors, step: tf.Tensor) -> Tensors:
        frames = _signed(batch["frames"])
        given, future = frames[:, : self.given_frames], frames[:, self.given_frames :]
        if not future.shape[1]:
            raise ValueError(f"A training clip needs more than the {self.given_frames} given frames.")
        drawn, _ = self._continued(given, future.shape[1])
        errors, axes = drawn - future, (1, 2, 3, 4)
        squared = tf.reduce_mean(tf.square(errors), axes)
        steps = (errors[:, :, 1:] - errors[:, :, :-1], errors[:, :, :, 1:] - errors[:, :, :, :-1])
        loss = squared + self.gradient_weight * sum(tf.reduce_mean(tf.abs(x), axes) for x in steps) / 2
        if not self.adversary_weight:
            return {"loss": loss, "squared_error": squared}
        real, made = (self._judged(tf.concat([given, x], axis=1)) for x in (future, drawn))
        return {
            "loss": loss + self.adversary_weight * cross_entropy(made, 1.0),
            "discriminator_loss": cross_entropy(real, 1.0) + cross_entropy(made, 0.0),
            "squared_error": squared,
        }

    def call(self, frames: tf.Tensor) -> Tensors:
        if frames.shape[1] is not None and frames.shape[1] < self.given_frames:
            raise ValueError(f"This model needs {self.given_frames} frames, not {frames.shape[1]}.")
        drawn, motion = self._continued(_signed(frames[:, -self.given_frames :]), self.future_frames)
        return {
            "next_frames": tf.clip_by_value((drawn / _WHITE + 1) / 2, 0.0, 1.0),
            "motion": tf.cast(motion, tf.float32),
        }

    def endpoints(self) -> dict[str, Endpoint]:
        shape = (None, self.given_frames, None, None, self.channels)
        blank = tf.zeros((1, self.given_frames, 24, 24, self.channels), tf.uint8)
        traced = graph_function(self, input_signature=[tf.TensorSpec(shape, tf.uint8)])
        return {"serving_default": Endpoint(lambda frames: traced(frames), {"frames": blank}, {"frames": shape})}

    def _continued(self, given: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes and returns signed pixels. Each predicted frame is the next one's input."""
        (_, _, height, width, _), multiple = keras.ops.shape(given), 2 ** len(self.decoders)
        padded = tf.pad(given, [(0, 0), (0, 0), (0, -height % multiple), (0, -width % multiple), (0, 0)])
        frames, memory = tf.unstack(padded, self.given_frames, axis=1), list[tf.Tensor]()
        for index in range(int(self.content), self.given_frames):
            maps, memory = self._watched(frames[index - 1], frames[index], memory)
        motion = memory[0]
        for index in range(count):
            if index:
                maps, memory = self._watched(frames[-2], frames[-1], memory)
            frames.append(self._drawn(frames[-1], maps, memory[0]))
        return tf.stack(frames[self.given_frames :], axis=1)[:, :, :height, :width], motion

    def _watched(self, before: tf.Tensor, frame: tf.Tensor, memory: Any) -> tuple[list[tf.Tensor], Any]:
        """Returns the motion encoder's map at each scale, and the ConvLSTM's next output and cell."""
        *maps, pooled = _encoded(self.motion_encoder, frame - before if self.content else frame)
        output, cell = memory or (0 * pooled, 0 * pooled)
        kept, let_in, let_out, new = tf.split(self.gates(tf.concat([pooled, output], axis=-1)), 4, axis=-1)
        cell = tf.sigmoid(kept + 1) * cell + tf.sigmoid(let_in) * tf.tanh(new)
        return maps, (tf.sigmoid(let_out) * tf.tanh(cell), cell)

    def _drawn(self, frame: tf.Tensor, maps: list[tf.Tensor], motion: tf.Tensor) -> tf.Tensor:
        scales = [*maps, motion]
        if self.content:
            scales = [tf.concat(pair, -1) for pair in zip(scales, _encoded(self.content_encoder, frame), strict=True)]
        hidden = self.combiner(scales.pop())
        for residual, decoder, both in reversed(list(zip(self.residuals, self.decoders, scales, strict=True))):
            # Unpooling with fixed switches: each value goes to the first of its four pixels.
            unpooled = tf.nn.depth_to_space(tf.pad(hidden, [(0, 0)] * 3 + [(0, 3 * hidden.shape[-1])]), 2)
            hidden = decoder(unpooled + residual(both))
        hidden = tf.cast(hidden, tf.float32)
        return frame + hidden if self.adds_last_frame else tf.tanh(hidden)

    def _judged(self, clips: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.discriminator(tf.concat(tf.unstack(clips, axis=1), axis=-1)), tf.float32)[:, 0]


def _signed(frames: tf.Tensor) -> tf.Tensor:
    return _WHITE * (2 * unit_pixels(frames) - 1)


def _encoded(encoder: Sequence[Stack], pixels: tf.Tensor) -> list[tf.Tensor]:
    """Returns the map at each scale before its pooling, and then the last pooled one."""
    maps = []
    for stack in encoder:
        maps.append(stack(pixels))
        pixels = tf.nn.max_pool2d(maps[-1], 2, 2, "VALID")
    return [*maps, pixels]
