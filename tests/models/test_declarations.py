"""A constructor declares a setting once, and a base class says what a subclass owes."""

import inspect
import re

import pytest

from objectwise import layers, models
from objectwise.models.density.shared.discrete import DiscreteModel

PUBLIC = [getattr(package, name) for package in (layers, models) for name in package.__all__]
CLASSES = [x for x in PUBLIC if isinstance(x, type) and hasattr(x, "get_config")]


def documented(cls):
    section = re.search(r"^Args:\n((?:    .*\n?)+)", inspect.cleandoc(cls.__doc__ or ""), re.MULTILINE)
    return set(re.findall(r"^    (\w+): ", section[1], re.MULTILINE)) if section else set()


def declared(cls):
    if "__init__" not in vars(cls):
        return set()
    return set(inspect.signature(cls.__init__).parameters) - {"self", "args", "kwargs"}


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_each_argument_has_a_meaning_and_each_meaning_an_argument(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("objectwise")]
    assert set().union(*map(declared, ours)) - {"kind"} == set().union(*map(documented, ours))


@pytest.mark.parametrize(
    ("base", "owed"),
    [
        (models.Model, {"objective", "endpoints"}),
        (models.SegmentationModel, {"objective", "start_noise", "infer"}),
        (models.VideoSegmentationModel, {"objective", "start", "step"}),
        (models.TrackingModel, {"objective", "start", "step"}),
        (models.AttentiveTracker, {"advance", "build_estimator", "terms"}),
        (models.LatentModel, {"objective", "endpoints", "particle_noise", "log_weights", "observe"}),
    ],
)
def test_a_users_subclass_is_refused_until_it_gives_what_it_owes(base, owed):
    partial = type("Partial", (base,), {"__module__": "mine"})
    assert partial.__abstractmethods__ == owed
    with pytest.raises(TypeError, match=min(owed)):
        partial(3)


def test_a_discrete_model_is_refused_an_estimator_that_it_has_no_method_for():
    bare = type("Bare", (DiscreteModel,), dict.fromkeys(DiscreteModel.__abstractmethods__))
    assert bare(estimator="ww").estimator == "ww"
    with pytest.raises(TypeError, match="Bare must define dream"):
        bare(estimator="ws")
