"""Models that split photographs by grouping the features of a pretrained network."""
