"""The task of following given boxes through video."""
