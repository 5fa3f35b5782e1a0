"""Initial weights with which the published Slot Attention clusters its features from the first step.

From random ones, its slots often cut every image along one axis, and never recover.
"""

from collections.abc import Sequence

import keras
import numpy as np

from objectwise import layers

_POSITION_GAIN = 3.0
_CONVOLUTION_GAIN = 1.6  # Keeps the picture from fading through four ReLUs.
_SHARPNESS = 2.0
_FAINT = 0.1
_KEEPING_LOGIT = -2.0  # Of the GRU's gate, which then replaces most of a slot.


def start_as_k_means(attention: layers.SlotAttention) -> None:
    """A slot becomes the mean of the keys that it attends to, and then asks for keys like itself."""
    size, gru = attention.slot_size, attention.update.gru
    attention.value.kernel.assign(attention.key.kernel)
    attention.query.kernel.assign(_SHARPNESS * np.eye(size))
    for kernel in (gru.kernel, gru.recurrent_kernel, attention.update.mlp.weights[-2]):
        kernel.assign(_FAINT * kernel)
    gru.kernel.assign(keras.ops.concatenate([gru.kernel[:, : 2 * size], keras.ops.eye(size)], axis=1))
    gru.bias.assign(np.pad(np.full((1, size), _KEEPING_LOGIT), [(0, 1), (0, 2 * size)]))


def amplify(encoder: Sequence[keras.Layer], decoder: layers.BroadcastDecoder) -> None:
    """Lets places differ enough to be clustered, and drawn, along both axes."""
    for layer in (*encoder, decoder.stack[0]):
        if isinstance(layer, layers.PositionEmbedding):
            layer.projection.kernel.assign(_POSITION_GAIN * layer.projection.kernel)
        elif isinstance(layer, keras.layers.Conv2D):
            layer.kernel.assign(_CONVOLUTION_GAIN * layer.kernel)
