"""The task of splitting video into objects that keep their slots."""
