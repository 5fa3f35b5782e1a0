"""Each public layer at a small size, with inputs that suit it. These need Keras alone, and also run on JAX."""

import keras
import numpy as np
from keras import ops

from objectwise import layers

# Each layer's arguments, and the shapes of one example's inputs.
CASES = {
    "AffinityGrouping": ({"num_slots": 3}, [(4, 6, 5), (4, 6)]),
    "AnchoredDecoder": ({"channels": 3, "hidden_size": 8, "num_colors": 2}, [(3, 6), (3, 2), (5, 2)]),
    "AnchoredSlotAttention": ({"num_slots": 3, "cell_size": 0.2, "slot_size": 8, "iterations": 2}, [(4, 6, 5)]),
    "AttentionPooling": ({"num_capsules": 3, "units": 4}, [(4, 6, 5)]),
    "BroadcastDecoder": ({"image_size": (5, 7), "filters": 4, "num_convolutions": 1, "num_doublings": 1}, [(3, 6)]),
    "DeconvolutionDecoder": ({"image_size": (5, 7), "filters": 4, "num_doublings": 1, "hidden_size": 4}, [(3, 6)]),
    "DenoisingAutoencoder": ({"hidden_size": 5}, [(12,)]),
    "DinoV2": ({"width": 8, "depth": 1, "heads": 2, "registers": 1, "patch_size": 2, "table_size": 3}, [(4, 6, 3)]),
    "FlowGrouping": ({"rounds": 3}, [(4, 6, 3)]),
    "FlowNetwork": ({"widths": (4, 6)}, [(5, 7, 3)]),
    "GaussianAttention": ({"size": (3, 4)}, [(9, 7, 2), (2, 4)]),
    "InverseSpatialTransformer": ({"size": (5, 7)}, [(2, 3, 4, 2), (2, 2, 3)]),
    "Ladder": ({"widths": (4,), "bounded_gates": True}, [(12,)]),
    "NemCell": ({"num_slots": 3, "units": 4}, [(3, 5), (12,)]),
    "ObjectDecoder": ({"num_votes": 4, "hidden_size": 8}, [(3, 6)]),
    "PositionEmbedding": ({}, [(4, 6, 5)]),
    "Refiner": ({"update_size": 4, "filters": 4, "hidden_size": 4, "lstm_size": 2}, [(3, 5, 7, 2), (3, 2), (3, 4)]),
    "RelationalCell": ({"num_slots": 3, "units": 4, "gate_size": 3, "geometry_size": 2}, [(3, 5), (12,)]),
    "RnnEmCell": ({"num_slots": 3, "units": 4}, [(3, 5), (12,)]),
    "SaltAndPepper": ({"rate": 0.3}, [(12,)]),
    "SetAttention": ({"units": 4, "heads": 2}, [(3, 5), (8, 6), (8,), (3, 8, 2)]),
    "SetAttentionBlock": ({"units": 4, "heads": 2}, [(3, 4), (8, 6), (8,)]),
    "SetTransformer": ({"num_outputs": 3, "output_size": 4, "units": 4, "depth": 1}, [(8, 6), (8,)]),
    "SlotAttention": ({"num_slots": 3, "slot_size": 8, "iterations": 2, "mlp_size": 8}, [(10, 5)]),
    "SpatialTransformer": ({"size": (3, 4)}, [(9, 7, 2), (2, 4)]),
    "UnboundedTemplateDecoder": ({"template_size": 3, "channels": 2}, [(4, 2, 3), (4,), (9, 2), (4, 5)]),
    "TemplateDecoder": ({"template_size": 3, "channels": 2}, [(4, 2, 3), (4,), (9, 2), (4, 5)]),
    "ZoneoutLSTMCell": ({"units": 4}, [(5,), [(4,), (4,)]]),
}
numpy = ops.convert_to_numpy


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def arrays_of(shapes):
    return [arrays_of(shape) if isinstance(shape, list) else normal(2, *shape) for shape in shapes]


def make(name, **more):
    arguments, shapes = CASES[name]
    return getattr(layers, name)(**arguments, **more), arrays_of(shapes)


def functional(layer, arrays):
    inputs = keras.tree.map_structure(lambda array: keras.Input(array.shape[1:]), arrays)
    return inputs, layer(*inputs)
