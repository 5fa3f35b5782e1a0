"""The commands that apps add to the runner's four. Each imports TensorFlow only when it runs."""
