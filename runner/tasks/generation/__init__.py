"""New pictures: of named concepts, or of layered scenes."""
