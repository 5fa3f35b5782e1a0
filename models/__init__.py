"""One Keras model per method. Importing this package registers them all for `keras.saving.load_model`."""

from objectwise.models.base import Model
from objectwise.models.noise import Noise
from objectwise.models.rc import ReconstructionClustering
from objectwise.models.segmentation import SegmentationModel
from objectwise.models.slot_attention import AnchoredSlotAutoencoder, SlotAutoencoder
from objectwise.models.spatial_mixture import SpatialMixture

__all__ = [
    "AnchoredSlotAutoencoder",
    "Model",
    "Noise",
    "ReconstructionClustering",
    "SegmentationModel",
    "SlotAutoencoder",
    "SpatialMixture",
]
