"""Our own dorsal stream for HART, which finds an object by correlation with its own features."""

import keras
from keras import ops

from objectwise.layers import windows
from objectwise.layers.common import Shape, Tensor
from objectwise.layers.dorsal import Dorsal, Located

# From a cosine to a logit, before training: of the whole template, and of each quarter of it.
_MATCH_SHARPNESS, _QUARTER_SHARPNESS = 15, 45


@keras.saving.register_keras_serializable("objectwise")
class TemplateFilters(Dorsal):
    """The filters are the object's own features: a mean of those in its first box and a running average.

    One as large as the object finds its shift, and each of its quarters tells of growth. A 1×1 one draws the mask.
    The object must fill the middle half of the glimpse.
    """

    cue_size = 16
    segments = True
    learns_margin = False

    def build(self, features_shape: Shape) -> None:
        _, self.side, width, channels = features_shape
        if self.side != width or self.side < 4 or self.side % 2:
            raise ValueError(f"V1's maps must be square, with an even side of 4 or more, not {self.side}×{width}.")
        self.reach, self.channels = self.side // 4, channels
        self.span = self.side - 2 * self.reach
        self.memory_size = 2 * self.span**2 * channels
        self.salience = keras.layers.Dense(1, kernel_initializer="zeros", name="salience")
        self.salience.build(features_shape)
        self.mask_prior = self.add_weight((self.side, self.side), "zeros", name="mask_prior")
        self.cell_weights = self.add_weight((self.span, self.span, 1), "zeros", name="cell_weights")
        self.log_gains = self.add_weight((4,), "zeros", name="log_gains")

    def _unit(self, features: Tensor) -> Tensor:
        centred = features - ops.mean(features, axis=(1, 2), keepdims=True)
        return centred * ops.rsqrt(ops.sum(ops.square(centred), axis=-1, keepdims=True) + 0.1)

    def first_memory(self, features: Tensor) -> Tensor:
        middle = self._unit(features)[:, self.reach : -self.reach, self.reach : -self.reach]
        return ops.concatenate([ops.reshape(middle, (-1, self.memory_size // 2))] * 2, axis=-1)

    def call(self, features: Tensor, appearance: Tensor, memory: Tensor) -> Located:
        sharpness, prior, contrast, recent = ops.unstack(ops.exp(2 * self.log_gains), 4)
        first, running = ops.split(memory, 2, axis=-1)
        template = ops.reshape((first + recent * running) / (1 + recent), (-1, self.span, self.span, self.channels))
        bump = 1 - ops.square(2 * windows.from_middle(self.span) / self.span)
        weights = (bump[:, None] * bump)[..., None] * ops.exp(2 * self.cell_weights)
        template, unit = template * weights / ops.sum(weights), self._unit(features)
        likeness = ops.sum(unit * ops.sum(template, axis=(1, 2), keepdims=True), axis=-1)
        mask_logits = 4 * contrast * likeness + 4 * self.mask_prior + self.salience(features)[..., 0]

        quarters = self._correlate(unit, template)  # [N,4,shifts]
        steps = windows.from_middle(2 * self.reach + 1) / self.reach
        shifts = ops.reshape(ops.stack(ops.meshgrid(steps, steps), axis=-1), (-1, 2))
        matches = ops.sum(quarters, axis=1)
        logits = _MATCH_SHARPNESS * sharpness * matches - prior * ops.sum(ops.square(shifts), axis=-1)
        chances = ops.softmax(logits)
        shift = ops.matmul(chances, shifts)
        quarter_logits = logits[:, None] / 4 + _QUARTER_SHARPNESS * sharpness * quarters
        own = ops.matmul(ops.softmax(quarter_logits), shifts) - shift[:, None]
        spread = ops.matmul(chances, ops.square(shifts)) - ops.square(shift)
        # The factors bring each cue to about unit size.
        quality = [ops.sum(chances[:, None] * 8 * quarters, axis=-1), 10 * spread]
        cues = ops.concatenate([2 * shift, ops.reshape(8 * own, (-1, 8)), *quality], axis=-1)
        responses = ops.reshape(logits, (-1, *[2 * self.reach + 1] * 2))
        return Located(mask_logits, shift * self.reach / self.side, cues, responses, ops.zeros_like(shift[:, 0]))

    def _correlate(self, unit: Tensor, template: Tensor) -> Tensor:
        """One matrix product for each example, since a convolution cannot have a kernel for each."""
        count, half = 2 * self.reach + 1, self.span // 2
        strips = ops.stack([unit[:, top : top + count] for top in range(self.span)], axis=3)
        strips = ops.reshape(strips, (-1, count * self.side, self.span * self.channels))
        columns = ops.reshape(ops.swapaxes(template, 1, 2), (-1, self.span, self.span * self.channels))
        upper = ops.cast(ops.arange(self.span * self.channels) < half * self.channels, "float32")
        halves = ops.concatenate([columns * upper, columns * (1 - upper)], axis=1)
        products = ops.matmul(strips, ops.swapaxes(halves, 1, 2))  # [N,(down, x),(half, column)]
        x, part, column, quarter, right = ops.meshgrid(
            *(ops.arange(n) for n in (self.side, 2, self.span, 4, count)), indexing="ij"
        )
        joins = ops.cast(ops.logical_and(x == column + right, quarter == 2 * part + column // half), "float32")
        size = self.side * 2 * self.span
        sums = ops.matmul(ops.reshape(products, (-1, size)), ops.reshape(joins, (size, 4 * count)))
        return ops.reshape(ops.swapaxes(ops.reshape(sums, (-1, count, 4, count)), 1, 2), (-1, 4, count**2))

    def remember(self, features: Tensor, shift: Tensor, rate: Tensor, memory: Tensor) -> Tensor:
        planes = ops.moveaxis(ops.stop_gradient(self._unit(features)), -1, 1)
        seen = windows.crop(planes, ops.stop_gradient(ops.flip(shift, -1))[:, None] * self.side, self.span)
        first, running = ops.split(memory, 2, axis=-1)
        seen = ops.reshape(ops.moveaxis(seen, 1, -1), (-1, self.memory_size // 2))
        return ops.concatenate([first, running + rate * (seen - running)], axis=-1)

    def attention_scale(self, margin: Tensor) -> Tensor:
        return 2.0

    def glimpsed(self, attention: Tensor) -> Tensor:
        return ops.stop_gradient(attention)

    def corrected(self, expected: Tensor, shift: Tensor, trust: Tensor) -> Tensor:
        # This changes gradients alone: what the match corrects does not depend on where the glimpse was taken.
        expected -= ops.stop_gradient(trust) * (expected - ops.stop_gradient(expected))
        return expected + ops.concatenate([trust * shift, ops.zeros_like(shift)], axis=-1)

    def shift_loss(self, responses: Tensor, true_shift: Tensor) -> Tensor:
        return response(responses, true_shift * self.side)


def response(logits: Tensor, cells: Tensor) -> Tensor:
    """The cross-entropy of shifts' `logits` [...,n,n] with the true shift (x, y) in cells, or 0 if out of reach."""
    columns, rows = ops.unstack(ops.relu(1 - ops.abs(windows.from_middle(logits.shape[-1]) - cells[..., None])), 2, -2)
    log_chances = logits - ops.logsumexp(logits, (-2, -1), keepdims=True)
    return -ops.sum(rows[..., None] * columns[..., None, :] * log_chances, (-2, -1))
