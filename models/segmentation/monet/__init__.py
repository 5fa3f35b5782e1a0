"""MONet: the published model, and a form of ours that learns on a laptop."""
