"""Keras layers for object-centric models. They need Keras alone and run on any of its backends."""

from objectwise.layers.broadcast_decoder import BroadcastDecoder
from objectwise.layers.capsules.object_decoder import ObjectDecoder
from objectwise.layers.capsules.part_decoder import TemplateDecoder, UnboundedTemplateDecoder
from objectwise.layers.capsules.part_encoder import AttentionPooling
from objectwise.layers.capsules.set_transformer import SetAttentionBlock, SetTransformer
from objectwise.layers.deconvolution_decoder import DeconvolutionDecoder
from objectwise.layers.dinov2 import DinoV2
from objectwise.layers.instances.flow_grouping import FlowGrouping
from objectwise.layers.instances.flow_network import FlowNetwork
from objectwise.layers.position_embedding import PositionEmbedding
from objectwise.layers.segmentation.affinity_grouping import AffinityGrouping
from objectwise.layers.segmentation.anchored_decoder import AnchoredDecoder
from objectwise.layers.segmentation.anchored_slot_attention import AnchoredSlotAttention
from objectwise.layers.segmentation.denoising import DenoisingAutoencoder, SaltAndPepper
from objectwise.layers.segmentation.em_cells import NemCell, RelationalCell, RnnEmCell
from objectwise.layers.segmentation.ladder import Ladder
from objectwise.layers.segmentation.refiner import Refiner
from objectwise.layers.segmentation.slot_attention import SlotAttention
from objectwise.layers.set_attention import SetAttention
from objectwise.layers.spatial_transformer import InverseSpatialTransformer, SpatialTransformer
from objectwise.layers.tracking.gaussian_attention import GaussianAttention
from objectwise.layers.tracking.zoneout import ZoneoutLSTMCell

__all__ = [
    "AffinityGrouping",
    "AnchoredDecoder",
    "AnchoredSlotAttention",
    "AttentionPooling",
    "BroadcastDecoder",
    "DeconvolutionDecoder",
    "DenoisingAutoencoder",
    "DinoV2",
    "FlowGrouping",
    "FlowNetwork",
    "GaussianAttention",
    "InverseSpatialTransformer",
    "Ladder",
    "NemCell",
    "ObjectDecoder",
    "PositionEmbedding",
    "Refiner",
    "RelationalCell",
    "RnnEmCell",
    "SaltAndPepper",
    "SetAttention",
    "SetAttentionBlock",
    "SetTransformer",
    "SlotAttention",
    "SpatialTransformer",
    "TemplateDecoder",
    "UnboundedTemplateDecoder",
    "ZoneoutLSTMCell",
]
