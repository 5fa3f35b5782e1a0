"""One Keras model per method. Importing this package registers them all for `keras.saving.load_model`."""

from objectwise.models.air import Air
from objectwise.models.anchored_iodine import AnchoredIodine
from objectwise.models.base import Model
from objectwise.models.belief_net import SigmoidBeliefNet
from objectwise.models.beta_vae import BetaVae
from objectwise.models.ccae import Ccae
from objectwise.models.classifier import Classifier
from objectwise.models.discrete import DiscreteModel
from objectwise.models.gaussian_mixture import GaussianMixture
from objectwise.models.hart import Hart, Mohart
from objectwise.models.image_density import ImageDensityModel
from objectwise.models.iodine import Iodine
from objectwise.models.iodine_sequence import IodineSequence
from objectwise.models.iwae import ImportanceWeightedAutoencoder
from objectwise.models.latent import LatentModel
from objectwise.models.monet import AnchoredMonet, Monet
from objectwise.models.neural_em import NeuralEm
from objectwise.models.neural_em_sequence import NeuralEmSequence
from objectwise.models.noise import Noise
from objectwise.models.object_autoencoder import ObjectAutoencoder
from objectwise.models.part_autoencoder import PartAutoencoder
from objectwise.models.pcfg import Pcfg
from objectwise.models.rc import ReconstructionClustering
from objectwise.models.scae import Scae
from objectwise.models.segmentation import SegmentationModel
from objectwise.models.slot_attention import AnchoredSlotAutoencoder, SlotAutoencoder
from objectwise.models.spatial_mixture import SpatialMixture
from objectwise.models.sqair import Sqair
from objectwise.models.tagger import Tagger
from objectwise.models.video_segmentation import VideoSegmentationModel
from objectwise.models.vrnn import Vrnn

__all__ = [
    "Air",
    "AnchoredIodine",
    "AnchoredMonet",
    "AnchoredSlotAutoencoder",
    "BetaVae",
    "Ccae",
    "Classifier",
    "DiscreteModel",
    "GaussianMixture",
    "Hart",
    "ImageDensityModel",
    "ImportanceWeightedAutoencoder",
    "Iodine",
    "IodineSequence",
    "LatentModel",
    "Model",
    "Mohart",
    "Monet",
    "NeuralEm",
    "NeuralEmSequence",
    "Noise",
    "ObjectAutoencoder",
    "PartAutoencoder",
    "Pcfg",
    "ReconstructionClustering",
    "Scae",
    "SegmentationModel",
    "SigmoidBeliefNet",
    "SlotAutoencoder",
    "SpatialMixture",
    "Sqair",
    "Tagger",
    "VideoSegmentationModel",
    "Vrnn",
]
