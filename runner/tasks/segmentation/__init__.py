"""The task of splitting still images into objects."""
