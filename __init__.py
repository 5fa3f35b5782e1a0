"""Object-centric learning for TensorFlow and Keras 3. Importing this package does not import TensorFlow."""

import sys

from objectwise import _old_imports

sys.meta_path.insert(0, _old_imports.Finder)
