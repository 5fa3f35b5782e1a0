"""The ways to install and run Objectwise. They need a package index, git, JAX and Bazel 7."""

import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from helpers import ROOT
from packaging.requirements import Requirement

from objectwise import exported
from objectwise.apps import all_apps

pytestmark = pytest.mark.slow
SLOW_ON_JAX = "mixed_precision or fit_moves or equal_scipy"  # It compiles each operation anew for each shape and type.


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def needed(requirements, extras=()):
    """Yields the installed distributions that the requirements bring, at any depth."""
    for requirement in map(Requirement, requirements or ()):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": x}) for x in ("", *extras)):
            yield (found := metadata.distribution(requirement.name))
            yield from needed(found.requires, requirement.extras)


def install_with_declared_dependencies(wheel, venv):
    """Links to this environment's copies of them, and to nothing else, which spares installing TensorFlow again."""
    output(sys.executable, "-m", "venv", "--without-pip", venv)
    packages, (declared,) = next(venv.glob("lib/*/site-packages")), metadata.distributions(path=[str(wheel)])
    for distribution in {found.name: found for found in needed(declared.requires)}.values():
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__", *os.listdir(packages)}:
            (packages / name).symlink_to(distribution.locate_file(name))
    output(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-index", wheel)


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    """`make test-newest` installs from git, into an empty environment."""
    python = tmp_path / "venv/bin/python"
    env = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "XLA_FLAGS")}
    output("git", "clone", ROOT, tmp_path / "clone")
    output(sys.executable, "-m", "build", "--outdir", tmp_path, tmp_path / "clone")
    shutil.rmtree(tmp_path / "clone")
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size <= 120e6
    install_with_declared_dependencies(wheel, tmp_path / "venv")
    assert subprocess.run([python, "-c", "import pytest"], cwd=tmp_path, env=env, capture_output=True).returncode
    where = output(python, "-c", "from objectwise import exported; print(exported.__file__)", cwd=tmp_path, env=env)
    assert Path(where.strip()).is_relative_to(tmp_path)

    command = tmp_path / "venv/bin/objectwise"
    listing, installed = output(command, cwd=tmp_path, env=env), Path(where.strip()).parent
    assert all(name in listing for name in all_apps())
    shipped = {name for name in exported.names() if not (exported.path(name) / "LICENSE").exists()}
    assert {path.parent.name for path in installed.glob("*/README.md")} == shipped
    sources = output("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=ROOT).split()
    modules = {name for name in sources if re.fullmatch(r"(?!tests/|docs/|benchmarks/|setup\.).*\.py", name)}
    assert modules <= {str(path.relative_to(installed.parent)) for path in installed.parent.rglob("*.py")}
    served = re.findall(r'name: "(\w+)"', (installed / "models.config").read_text())
    assert served == sorted({path.parents[1].name for path in installed.glob("*/*/saved_model.pb")})
    assert "width of a typical object" in output(command, "slot_attention", "train", "--help", cwd=tmp_path, env=env)
    assert output(python, "-c", "import objectwise; print(objectwise.load.__name__)", cwd=tmp_path, env=env) == "load\n"
    printed = output(command, "demo", cwd=tmp_path, env=env)
    assert [float(score) > 0.93 for score in re.findall(r"(?:ami|fg_ari) ([\d.]+)", printed)] == [True, True]
    assert "data:image/png" in Path(printed.split("Report: ")[1].strip()).read_text()
    shutil.rmtree(tmp_path / "venv")


@pytest.mark.parametrize("chosen", [f"not ({SLOW_ON_JAX})", pytest.param(SLOW_ON_JAX, marks=pytest.mark.exhaustive)])
def test_the_layers_pass_on_jax(chosen):
    command = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/layers", "-k", chosen)
    flags = f"{os.environ['XLA_FLAGS']} --xla_cpu_use_fusion_emitters=false"  # The older emitters compile faster.
    assert " passed" in output(*command, cwd=ROOT, env=os.environ | {"KERAS_BACKEND": "jax", "XLA_FLAGS": flags})


def test_bazel_runs_an_app_and_tests(tmp_path):
    short_lived = "--host_jvm_args=-XX:TieredStopAtLevel=1"  # Java's optimising compiler would never pay.
    bazel = ("bazel", "--batch", short_lived, f"--output_base={tmp_path / 'bazel'}")
    options = {"cwd": ROOT, "env": os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}}
    no_links = "--experimental_convenience_symlinks=ignore"
    arguments = ("evaluate", "--model=rc_superposition", "--examples=8")
    assert '"ami"' in output(*bazel, "run", no_links, "//apps:rc", "--", *arguments, **options)
    # `make test` runs every test already, so here two run that need the fixtures and the manual. The others only build.
    output(*bazel, "build", no_links, "--nobuild_runfile_links", "//tests/...", **options)
    names = "(prepared_data_set)or(links_and_anchors)"  # Some launchers of Bazel split arguments at spaces.
    chosen = ("//tests:test_compatibility", "//tests:test_docs", f"--test_arg=-k={names}")
    assert output(*bazel, "test", no_links, *chosen, **options).count("PASSED") == 2
