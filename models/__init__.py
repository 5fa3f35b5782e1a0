"""One Keras model per method. Importing this package registers them all for `keras.saving.load_model`."""

from objectwise.models.base import Model
from objectwise.models.belief_net import SigmoidBeliefNet
from objectwise.models.discrete import DiscreteModel
from objectwise.models.gaussian_mixture import GaussianMixture
from objectwise.models.image_density import ImageDensityModel
from objectwise.models.iwae import ImportanceWeightedAutoencoder
from objectwise.models.latent import LatentModel
from objectwise.models.noise import Noise
from objectwise.models.pcfg import Pcfg
from objectwise.models.rc import ReconstructionClustering
from objectwise.models.segmentation import SegmentationModel
from objectwise.models.slot_attention import AnchoredSlotAutoencoder, SlotAutoencoder
from objectwise.models.spatial_mixture import SpatialMixture

__all__ = [
    "AnchoredSlotAutoencoder",
    "DiscreteModel",
    "GaussianMixture",
    "ImageDensityModel",
    "ImportanceWeightedAutoencoder",
    "LatentModel",
    "Model",
    "Noise",
    "Pcfg",
    "ReconstructionClustering",
    "SegmentationModel",
    "SigmoidBeliefNet",
    "SlotAutoencoder",
    "SpatialMixture",
]
