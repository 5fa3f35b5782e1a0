"""Generated scenes, clips, numbers and sentences, and their TFDS builders."""
