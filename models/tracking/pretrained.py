"""Gives a tracker's ResNet-18 its weights."""

from objectwise.data import hub
from objectwise.data.errors import UserError
from objectwise.layers.tracking.resnet import EarlyResNet


def load_resnet(network: EarlyResNet, source: str) -> None:
    weights = hub.read_weights(source)
    try:
        network.assign_pretrained(weights)
    except (KeyError, ValueError) as error:
        raise UserError(f"{source}: not a ResNet-18 with timm's names. Give timm/resnet18.a1_in1k.") from error
