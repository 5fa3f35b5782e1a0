"""The docs' examples run, and what they name exists."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex

import pytest
from helpers import ROOT

from objectwise import exported
from objectwise.apps import all_apps, default
from objectwise.data.errors import UserError
from objectwise.runner import Kind, cli

FOLDERS = ["apps", "api", "runner", "exported", "models", "metrics", "data", "estimators", "layers"]
SOURCES = [path for folder in FOLDERS for path in sorted((ROOT / folder).rglob("*.py"))]
REFERENCE = sorted((ROOT / "docs/reference").glob("*.md"))
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "docs/models").glob("*.md"))]
APPS = {**all_apps(), "the default": default.EITHER}
TUTORIAL = ROOT / "docs/tutorial.ipynb"

# What the manual of version 0.1.0 showed, below `objectwise`. Users' programs rely on these, whatever it shows now.
RELEASED_NAMES = {
    "": "load train __version__",
    "data": "builders.scene_config generators.generated.generate generators.grammar.ASTRONOMERS.bracketed",
    "estimators": """Controlled Targets ciwae concrete defensive_logits defensive_wake_wake directional_signal_to_noise
        dreg effective_sample_size elbo evidence fivo_step iwae miwae nvil overlapping_exponentials
        overlapping_log_density piwae reinforce relax signal_to_noise spike_and_exponential vimco wake_sleep
        wake_wake""",
    "exported": "load",
    "layers": """AffinityGrouping AnchoredDecoder AnchoredSlotAttention AttentionPooling BroadcastDecoder
        DeconvolutionDecoder DenoisingAutoencoder DinoV2 GaussianAttention InverseSpatialTransformer Ladder NemCell
        ObjectDecoder PositionEmbedding Refiner RelationalCell RnnEmCell SaltAndPepper SetAttention SetAttentionBlock
        SetTransformer SlotAttention SpatialTransformer TemplateDecoder UnboundedTemplateDecoder ZoneoutLSTMCell
        dorsal.Dorsal""",
    "metrics": """AMI ARI ForegroundARI MatchedIoU adjusted_mutual_information adjusted_rand_index box_iou matched_iou
        latents.disentanglement""",
    "models": """Air AnchoredIodine AnchoredMonet AnchoredSlotAutoencoder Ccae DiscreteModel GaussianMixture Hart
        ImageDensityModel Iodine IodineSequence LatentModel Model Monet ObjectAutoencoder PartAutoencoder Pcfg
        SegmentationModel SigmoidBeliefNet SlotAutoencoder Sqair Tagger pretrained_dinov2""",
}


def read(path):
    return path.read_text(encoding="utf-8")


def prose(path):
    return re.sub(r"```.*?```", "", read(path), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def missing(names):
    """Returns those of the dotted names that cannot be imported."""
    found = []
    for name in sorted(names):
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            found.append(name)
    return found


@pytest.mark.parametrize("path", [path for path in SOURCES if ">>>" in read(path)], ids=lambda path: path.stem)
def test_docstring_examples(path):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    result = doctest.testmod(importlib.import_module(f"objectwise.{name}"))
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.mark.parametrize(
    ("page", "made"),
    [("layers.md", "masks"), ("python.md", "cut_out"), ("data_sets.md", "few"), ("estimators.md", "bounds")],
)
def test_python_examples(page, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", read(ROOT / "docs" / page), re.DOTALL)), names)
    assert len(names[made]) > 0


def test_the_names_that_the_manual_imports_or_shows_exist():
    text = "\n".join(map(read, [*MANUAL, TUTORIAL]))
    imports = re.findall(r"from (objectwise[\w.]*) import ([\w, ]+)", text)
    names = {f"{module}.{name.strip()}" for module, listed in imports for name in listed.split(",")}
    shown = re.findall(rf"`(?:objectwise\.)?((?:{'|'.join(FOLDERS)}|load|train)(?:\.\w+)+)", text)
    names |= {f"objectwise.{name}" for name in shown if not name.endswith((".config", ".md", ".py", ".APP"))}
    assert {"objectwise.data.builders", "objectwise.metrics.latents.disentanglement"} <= names
    assert missing(names) == []


def test_the_names_that_the_released_manual_showed_still_exist():
    names = [f"objectwise.{package}.{name}" for package, listed in RELEASED_NAMES.items() for name in listed.split()]
    assert missing(name.replace("..", ".") for name in names) == []


def test_links_and_anchors_lead_somewhere():
    broken = []
    for page in [*MANUAL, *REFERENCE, TUTORIAL, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_results_state_every_shipped_model_and_only_true_kinds():
    kinds = {f"{app.name}_{preset}": app.kind(preset) for app in all_apps().values() for preset in app.presets}
    rows = re.findall(rf"^\| `(\w+)`[ †]* \| ({'|'.join(Kind)}) \|", read(ROOT / "docs/results.md"), re.MULTILINE)
    assert [(name, kind) for name, kind in rows if kinds.get(name) != kind] == []
    assert set(exported.names()) <= {name for name, _ in rows}


@pytest.mark.parametrize("app", all_apps().values(), ids=all_apps())
def test_the_readme_leads_to_each_app_and_to_no_retired_preset(app):
    page = f"docs/models/{app.name}.md"
    assert f"]({page})" in read(ROOT / "README.md")
    words = set(re.findall(r"[`=](\w+)", read(ROOT / "README.md") + read(ROOT / page)))
    assert not words & {name for preset in app.retired for name in (preset, f"{app.name}_{preset}")}


def test_the_reference_is_current_and_explains_every_name():
    fresh = runpy.run_path(ROOT / "docs/reference.py")["pages"]()
    committed = {page.name: read(page) for page in REFERENCE}
    outdated = sorted(name for name in fresh | committed if fresh.get(name) != committed.get(name))
    assert outdated == [], "Run `make reference`."
    assert re.findall(r"^\| \[`(\w+)`\]\S+ \|  \|$", "\n".join(fresh.values()), re.MULTILINE) == []


def faults(name, *arguments):
    """Returns what the app refuses, or does not have, of a command's arguments."""
    app = APPS[name]
    try:
        flags = cli.parse(app, arguments)
    except UserError as error:
        return [str(error)]
    fields = {f"--config.{field}" for preset in app.presets.values() for field in vars(preset)}
    found = [flag for flag in flags.overrides if flag.partition("=")[0] not in fields]
    if getattr(flags, "preset", None) not in (None, *app.listed_presets()):
        found.append(flags.preset)
    if (model := str(getattr(flags, "model", ""))).startswith(f"{name}_") and model not in exported.names():
        found.append(model)
    return found


def test_the_commands_in_the_manual_have_real_flags_presets_settings_and_models():
    scripts = "".join(re.findall(r"```sh\n(.*?)```", "\n".join(map(read, MANUAL)), re.DOTALL)).replace("\\\n", "")
    lines = re.findall(r"^objectwise +(?!APP|demo|compare|.*--help)(\w+ +[\w\[-].*)", scripts, re.MULTILINE)
    commands = [shlex.split(re.sub(r"\[.*?\]+", "", line), comments=True) for line in lines]  # Without optional flags.
    assert len(commands) > 50
    assert faults("rc", "train", "--run_dir=r", "--preset=none", "--config.none=1") == ["--config.none=1", "none"]
    for words in commands:
        if words[0] in all_apps():
            assert faults(*words) == [], words
        else:  # The model, or the flags, choose the app.
            model = ["--model=any"] if words[0] in ("predict", "evaluate") else []
            assert not all(faults(name, words[0], *model, *words[1:]) for name in APPS), words
