"""Parts that several segmentation models use. None is a model."""
