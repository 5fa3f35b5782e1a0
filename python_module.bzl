"""Rules that run `python3 -m MODULE` from the active environment. Bazel's own py_* rules need downloads."""

_LAUNCHER = """#!/bin/sh
runfiles="${{RUNFILES_DIR:-$0.runfiles}}"
PYTHONPATH="$(cd "$runfiles" && pwd)"
export PYTHONPATH PYTHONDONTWRITEBYTECODE=1
[ -z "$TEST_TMPDIR" ] || export TMPDIR="$TEST_TMPDIR"
# Under `bazel run`, relative paths in flags mean what they mean in the user's shell.
cd "${{BUILD_WORKING_DIRECTORY:-.}}" || exit
exec python3 -P -m {module} "$@"
"""

def _launcher(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, _LAUNCHER.format(module = ctx.attr.module), is_executable = True)
    return DefaultInfo(executable = script, runfiles = ctx.runfiles(ctx.files.data))

_ATTRIBUTES = {"module": attr.string(mandatory = True), "data": attr.label_list(allow_files = True)}

python_module = rule(_launcher, attrs = _ATTRIBUTES, executable = True)
python_module_test = rule(_launcher, attrs = _ATTRIBUTES, test = True)
