"""Installs the top-level folders as one package, `objectwise`."""

import re
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent
FOLDERS = ("api", "apps", "data", "estimators", "exported", "layers", "metrics", "models", "runner")
PACKAGES = [file.parent.relative_to(ROOT) for folder in FOLDERS for file in (ROOT / folder).rglob("__init__.py")]
# A model with a licence file of its own was trained on non-commercial data, and stays out of the wheel.
MODELS = [card.parent for card in (ROOT / "exported").glob("*/README.md") if not (card.parent / "LICENSE").exists()]
MODEL_FILES = [file.relative_to(ROOT / "exported") for model in MODELS for file in model.rglob("*") if file.is_file()]
VERSION = re.findall(r'__version__ = "(.+)"', (ROOT / "__init__.py").read_text(encoding="utf-8"))[0]


class BuildWithOwnModelsConfig(build_py):
    """Lists only the models that the wheel has. TF Serving would wait for ever for any other."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            config = Path(self.build_lib) / "objectwise" / "exported" / "models.config"
            text = (ROOT / "exported" / "models.config").read_text(encoding="utf-8")
            names = {model.name for model in MODELS}
            entry = re.compile(r'  config \{\n    name: "(\w+)".*?\n  \}\n', re.DOTALL)
            config.write_text(entry.sub(lambda found: found[0] * (found[1] in names), text), encoding="utf-8")


setup(
    name="objectwise",
    version=VERSION,
    description="Object-centric learning for TensorFlow and Keras 3",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    author="The Objectwise Authors",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=["objectwise", *(".".join(("objectwise", *package.parts)) for package in PACKAGES)],
    package_dir={"objectwise": "."},
    package_data={
        "": ["py.typed"],
        "objectwise.apps": ["nuclei.png"],
        "objectwise.apps.default": ["choice.npy"],
        "objectwise.models.tracking.pursuit": ["fitter.npz"],
        "objectwise.exported": ["models.config", *map(str, MODEL_FILES)],
    },
    include_package_data=False,
    cmdclass={"build_py": BuildWithOwnModelsConfig},
    entry_points={"console_scripts": ["objectwise = objectwise.apps.main:main"]},
    install_requires=[
        "absl-py>=2.1,<3",
        "av>=17,<20",  # From 17, a frame says whether it is HDR.
        "charset-normalizer>=3.4,<4",
        "docstring-parser>=0.16,<1",
        "filelock>=3.13,<5",
        "huggingface-hub>=1,<3",
        "imagecodecs>=2025.3.30",  # TIFF's compressions, and PNG's 16-bit colour.
        "importlib-resources>=6,<8",  # TFDS imports it to download, without declaring it.
        "keras>=3.16,<4",
        "matplotlib>=3.9,<4",
        "ml-collections>=1.1,<2",
        "numpy>=2.2,<2.6",  # `import tensorflow` (2.22) fails with NumPy 2.6, which TensorFlow does not rule out.
        "pillow>=11.3,<14",
        "pillow-heif>=1.9,<2",  # Older wheels, and all of the GPL-free pi-heif, lack libheif's security fixes.
        "pycocotools>=2.0.8,<3",
        "roifile>=2025.5.10",  # ImageJ's ROI sets.
        "safetensors>=0.5,<1",
        "scikit-image>=0.25,<1",
        "scikit-learn>=1.6,<2",
        "scipy>=1.15,<2",
        "tensorboard>=2.22,<3",  # tf.summary needs it, and TensorFlow does not bring it.
        "tensorflow>=2.22,<3",
        "tensorflow-datasets>=4.9.10,<5",
        "tensorflow-probability>=0.25,<0.27",
        "tf-keras>=2.22,<3",  # TFP imports it without declaring it. We never do.
        "tifffile>=2025.5.10",
        "tqdm>=4.66,<5",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.22,<3"],
        "benchmark": ["opencv-contrib-python-headless>=4.10,<6"],
        "dev": [
            "build>=1.2,<2",
            "hypothesis>=6.100,<7",
            "mypy>=2,<3",
            "pytest>=9,<10",
            "pytest-xdist>=3.6,<4",
            "ruff>=0.17,<1",
            "tensorflow-serving-api>=2.21,<3",
        ],
    },
)
