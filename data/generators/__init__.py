"""Generated scenes, clips, numbers and sentences."""
