"""One Keras model per method. Importing this package registers them all for `keras.saving.load_model`."""

from objectwise.models.capsules.ccae.model import Ccae
from objectwise.models.capsules.scae.model import Scae
from objectwise.models.capsules.scae.object_autoencoder import ObjectAutoencoder
from objectwise.models.capsules.scae.part_autoencoder import PartAutoencoder
from objectwise.models.core.association.associator import Associator
from objectwise.models.core.backbone import pretrained_dinov2
from objectwise.models.core.base import Model
from objectwise.models.core.latent import LatentModel
from objectwise.models.core.noise import Noise
from objectwise.models.core.spatial_mixture import SpatialMixture
from objectwise.models.counting.air import Air
from objectwise.models.counting.sqair import Sqair
from objectwise.models.density.base import ImageDensityModel
from objectwise.models.density.belief_net import SigmoidBeliefNet
from objectwise.models.density.beta_vae import BetaVae
from objectwise.models.density.discrete_vae import DiscreteVae
from objectwise.models.density.gaussian_mixture import GaussianMixture
from objectwise.models.density.iwae import ImportanceWeightedAutoencoder
from objectwise.models.density.pcfg.model import Pcfg
from objectwise.models.density.shared.discrete import DiscreteModel
from objectwise.models.density.vrnn import Vrnn
from objectwise.models.forecasting.dsf import DiverseForecaster
from objectwise.models.forecasting.mcnet import MotionContentNetwork
from objectwise.models.generation.lr_gan import LayeredGan
from objectwise.models.generation.scan import Scan
from objectwise.models.instances.base import InstanceModel
from objectwise.models.instances.tally import Tally
from objectwise.models.segmentation.base import SegmentationModel
from objectwise.models.segmentation.iodine.anchored import AnchoredIodine
from objectwise.models.segmentation.iodine.published import Iodine
from objectwise.models.segmentation.iodine.sequence import IodineSequence
from objectwise.models.segmentation.monet.anchored import AnchoredMonet
from objectwise.models.segmentation.monet.published import Monet
from objectwise.models.segmentation.neural_em.sequence import NeuralEmSequence
from objectwise.models.segmentation.neural_em.still import NeuralEm
from objectwise.models.segmentation.photos.affinity import Affinity
from objectwise.models.segmentation.photos.base import PhotoModel
from objectwise.models.segmentation.photos.dinosaur import Dinosaur
from objectwise.models.segmentation.photos.voting.model import VotingAffinity
from objectwise.models.segmentation.rc import ReconstructionClustering
from objectwise.models.segmentation.slot_attention.anchored import AnchoredSlotAutoencoder
from objectwise.models.segmentation.slot_attention.published import SlotAutoencoder
from objectwise.models.segmentation.tagger.classifier import Classifier
from objectwise.models.segmentation.tagger.model import Tagger
from objectwise.models.segmentation.video_base import VideoSegmentationModel
from objectwise.models.tracking.attentive import AttentiveTracker
from objectwise.models.tracking.base import TrackingModel
from objectwise.models.tracking.hart import Hart, Mohart
from objectwise.models.tracking.published_hart import PublishedHart, PublishedMohart
from objectwise.models.tracking.pursuit.model import Pursuit
from objectwise.models.tracking.pursuit.recognizing import RecognizingPursuit
from objectwise.models.tracking.watchful_mohart import WatchfulMohart

__all__ = [
    "Affinity",
    "Air",
    "AnchoredIodine",
    "AnchoredMonet",
    "AnchoredSlotAutoencoder",
    "Associator",
    "AttentiveTracker",
    "BetaVae",
    "Ccae",
    "Classifier",
    "Dinosaur",
    "DiscreteModel",
    "DiscreteVae",
    "DiverseForecaster",
    "GaussianMixture",
    "Hart",
    "ImageDensityModel",
    "ImportanceWeightedAutoencoder",
    "InstanceModel",
    "Iodine",
    "IodineSequence",
    "LatentModel",
    "LayeredGan",
    "Model",
    "Mohart",
    "Monet",
    "MotionContentNetwork",
    "NeuralEm",
    "NeuralEmSequence",
    "Noise",
    "ObjectAutoencoder",
    "PartAutoencoder",
    "Pcfg",
    "PhotoModel",
    "PublishedHart",
    "PublishedMohart",
    "Pursuit",
    "RecognizingPursuit",
    "ReconstructionClustering",
    "Scae",
    "Scan",
    "SegmentationModel",
    "SigmoidBeliefNet",
    "SlotAutoencoder",
    "SpatialMixture",
    "Sqair",
    "Tagger",
    "Tally",
    "TrackingModel",
    "VideoSegmentationModel",
    "VotingAffinity",
    "Vrnn",
    "WatchfulMohart",
    "pretrained_dinov2",
]
