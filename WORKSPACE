# The name is the import root: runfiles hold objectwise/layers, objectwise/models and so on.
workspace(name = "objectwise")
