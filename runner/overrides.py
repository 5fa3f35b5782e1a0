"""Applies `--config.FIELD=VALUE` flags to a preset."""

import dataclasses
from collections.abc import Sequence
from typing import TypeVar

from absl import flags

from objectwise.data.errors import UserError, unknown_name
from objectwise.runner.config import Config

ConfigT = TypeVar("ConfigT", bound=Config)


def apply(config: ConfigT, arguments: Sequence[str], allowed: Sequence[str] | None = None) -> ConfigT:
    """Returns a copy with the flags applied. `allowed` limits which fields may change."""
    from ml_collections import ConfigDict, config_flags

    fields = dataclasses.asdict(config)
    for argument in arguments:
        if argument.startswith(("--config.", "--noconfig.")):
            name = argument.partition(".")[2].partition("=")[0]
            if name not in fields:
                raise unknown_name("--config field", name, fields)
            if allowed is not None and name not in allowed:
                raise UserError(
                    f"--config.{name} is fixed once a model is trained. These can change: {', '.join(allowed)}."
                )
    # Flags of their own, so that an absl program which imports an app keeps its flag names.
    parser, argv = flags.FlagValues(), ["objectwise", *arguments]
    types = {field.name: field.type for field in dataclasses.fields(config)}
    values = ConfigDict({name: float(value) if types[name] is float else value for name, value in fields.items()})
    config_flags.DEFINE_config_dict("config", values, flag_values=parser, sys_argv=argv)
    try:
        unused = parser(argv)[1:]
    except flags.Error as error:
        raise UserError(f"{error}. Give a value of the field's type.") from error
    if unused:
        raise UserError(f"Unexpected argument {unused[0]!r}. Write flags as --name=value.")
    return dataclasses.replace(config, **parser.config.to_dict())
