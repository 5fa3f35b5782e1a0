"""Each model at a size that tests can afford, with inputs that suit it."""

import keras
import numpy as np
import tensorflow as tf

from objectwise import models
from objectwise.layers.capsules import poses
from objectwise.models.core.noise import draw_noise


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def some_parts(presence):
    placed = poses.matrices(normal(2, 4, 6) / 5).numpy()
    return {"part_poses": placed, "part_presence": np.float32([presence] * 2), "part_features": normal(2, 4, 3)}


IMAGES = np.random.default_rng(0).integers(256, size=(5, 6, 9, 3), dtype=np.uint8)
SPECKS = np.random.default_rng(0).integers(256, size=(5, 2, 3, 1), dtype=np.uint8)
BITS = np.float32(SPECKS > 127)
CLIPS = np.random.default_rng(0).random((2, 2, 6, 8, 1), "float32")
LABELLED = {"image": IMAGES, "classes": np.eye(3, dtype="float32")[[0, 1, 2, 0, 1]]}
NAMED = dict.fromkeys(("image", "named", "outcome"), IMAGES) | {"symbol": LABELLED["classes"]}
NAMED |= {"operands": np.stack([NAMED["symbol"]] * 2, axis=1), "operator": np.int32([0, 1, 0, 1, 0])}
POINTS = {"points": normal(4, 7, 2), "presence": np.ones((4, 7), "float32")}

_SLOTS = {"num_slots": 3, "iterations": 2}
_ANCHORED = {"latent_size": 4, "hidden_size": 8, "scored_pixels": 20}
_IODINE = {"latent_size": 4, "decoder_filters": 4, "decoder_convolutions": 1, "refiner_filters": 4, "lstm_size": 4}
_IODINE |= {"refiner_convolutions": 1, "hidden_size": 8, "pixel_scale": 0.2}
_OBJECTS = {"num_objects": 2, "object_height": 4, "object_width": 4, "glimpse_height": 3, "glimpse_width": 3}
_OBJECTS |= {"what_size": 1, "hidden_size": 4}
_PARTICLES = {"particles": 4, "served_particles": 4}

# The arguments of each class, and its inputs.
SMALL = {
    "Air": (_OBJECTS, CLIPS[:, 0]),
    "AnchoredIodine": (_SLOTS | _ANCHORED | {"refined_pixels": 30}, IMAGES),
    "AnchoredMonet": ({"num_slots": 3} | _ANCHORED, IMAGES),
    "AnchoredSlotAutoencoder": (_SLOTS | {"slot_size": 8, "filters": 4, "hidden_size": 8, "scored_pixels": 20}, IMAGES),
    "BetaVae": ({"hidden_size": 8, "pooling": 2, "served_particles": 2}, BITS),
    "Ccae": ({"depth": 1}, POINTS),
    "Classifier": ({"num_classes": 3, "network": "ladder", "widths": "8"}, LABELLED),
    "DiscreteVae": (
        {"bits": 4, "groups": 2, "gaussian_layers": 1, "layer_size": 1, "hidden_size": 8, "prior_size": 4}
        | {"gibbs_sweeps": 2, "served_particles": 2},
        SPECKS // 4,
    ),
    "DiverseForecaster": ({"hidden_size": 8, "samples": 3}, {"past": normal(5, 2, 2), "future": normal(5, 3, 2)}),
    "GaussianMixture": (_PARTICLES | {"num_clusters": 4, "highest": 30.0}, np.float32([[28], [33], [21], [29], [2]])),
    "ImportanceWeightedAutoencoder": (
        _PARTICLES | {"latent_size": 1, "hidden_size": 8, "estimator": "piwae"},
        SPECKS // 4,
    ),
    "Iodine": (_SLOTS | _IODINE, IMAGES),
    "IodineSequence": (_SLOTS | _ANCHORED, CLIPS),
    "LayeredGan": (
        {"noise_size": 4, "filters": "4", "background_filters": "2", "discriminator_filters": "8"},
        IMAGES,
    ),
    "MotionContentNetwork": (
        {"given_frames": 2, "future_frames": 2, "filters": "4", "convolutions": "1", "motion_kernels": "3"}
        | {"adversary_weight": 0.01},
        np.concatenate([CLIPS, CLIPS[:, :1]], axis=1) / 4,
    ),
    "Monet": ({"num_slots": 3, "filters": 2, "blocks": 2, "latent_size": 4}, IMAGES),
    "NeuralEm": (_SLOTS | {"network": "windowed", "window": 4, "state_size": 4, "hidden_size": 8}, IMAGES),
    "NeuralEmSequence": (_SLOTS | {"state_size": 4, "pixel_distribution": "gaussian", "standardize": True}, CLIPS),
    "ObjectAutoencoder": ({"code_size": 4, "set_size": 4, "depth": 1, "hidden_size": 4}, some_parts([1, 1, 1, 0])),
    "PartAutoencoder": (
        {"num_parts": 3, "template_size": 3, "feature_size": 2, "filters": (4,), "strides": (2,)},
        IMAGES,
    ),
    "Pcfg": (
        _PARTICLES | {"max_words": 3, "hidden_size": 4, "follows_position": True},
        np.int32([[1, 3, 4], [2, 3, 0]] * 2),
    ),
    "ReconstructionClustering": (_SLOTS | {"hidden_size": 8}, IMAGES),
    "Scae": ({}, IMAGES),
    "Scan": ({"num_names": 3, "latent_size": 2, "filters": "4", "hidden_size": 8, "denoiser_size": 4}, NAMED),
    "SigmoidBeliefNet": (_PARTICLES | {"depth": 2, "width": 2, "estimator": "nvil"}, SPECKS // 4),
    "SlotAutoencoder": (_SLOTS | {"slot_size": 8, "filters": 4, "decoder_convolutions": 1}, IMAGES),
    "Sqair": (_OBJECTS | {"reach": 2}, CLIPS),
    "Tagger": (_SLOTS | {"widths": "8,4"}, IMAGES),
    "Tally": ({"width": 2, "threshold": 0.1}, {"image": IMAGES, "label": np.int32(IMAGES[..., 0] > 127)}),
    "Vrnn": ({"latent_size": 2, "hidden_size": 4, "filters": "2,2"}, CLIPS),
}


def unbuilt(name, **more):
    keras.utils.set_random_seed(0)
    halves = [unbuilt("PartAutoencoder"), unbuilt("ObjectAutoencoder")] if name == "Scae" else []
    return getattr(models, name)(*halves, **SMALL[name][0] | more)


def make(name, inputs=None, **more):
    model = unbuilt(name, **more)
    shown = model.call_inputs(SMALL[name][1] if inputs is None else inputs)
    model.build(keras.tree.map_structure(lambda array: (None, *array.shape[1:]), shown))
    return model


def batch_and_noise(model, inputs):
    """Returns the first two arguments of `objective`."""
    batch = tf.nest.map_structure(tf.constant, inputs if isinstance(inputs, dict) else {model.input_key: inputs})
    spec = model.noise_spec({key: tuple(value.shape[1:]) for key, value in batch.items()})
    return batch, draw_noise(spec, len(batch[model.input_key]), tf.constant([0, 0]))


def evidence(model, inputs, particles=20_000):
    return model.evidence(tf.constant(inputs), particles, tf.constant([0, 0]), at_once=particles // 2).log_likelihood


def uniform(*shape):
    return tf.random.stateless_uniform(shape, (1, 2))
