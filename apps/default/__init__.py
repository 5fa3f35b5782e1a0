"""What runs when no model is named: `tally` for a picture of a crowd, and `affinity` for any other."""

import dataclasses
from collections.abc import Collection

from objectwise.apps import affinity, tally
from objectwise.apps.commands import prompts
from objectwise.data.errors import UserError
from objectwise.runner import App

FOR_CROWDS, FOR_PHOTOS = "tally_general", "affinity_photos"
NAME = f"{FOR_CROWDS} or {FOR_PHOTOS}"


class _Config(affinity.AffinityConfig):
    task_name = f"{__name__}._task:EitherModel"
    ignores_brightness = True  # A dim micrograph must keep its depth.


# It loads the model of photographs, which downloads nothing until it is given one. Its task loads the other.
_EITHER = dataclasses.replace(affinity.APP, presets={"photos": _Config()})


def model_for(settings: Collection[str]) -> tuple[App, str, str]:
    """Returns the app, the MODEL and a name to show. A setting or a prompt that only one model has selects it."""
    of_crowds, of_photos = set(tally.TallyConfig.inference_fields), {*_Config.inference_fields, *prompts.FLAGS}
    of_photos.remove("protocol")  # It says how to score, whichever model splits.
    for_crowds, for_photos = (sorted(x.intersection(settings)) for x in (of_crowds - of_photos, of_photos - of_crowds))
    if for_crowds and for_photos:
        raise UserError(
            f"{for_crowds[0]} is a setting of {FOR_CROWDS}, and {for_photos[0]} of {FOR_PHOTOS}. Leave one out."
        )
    if for_crowds:
        return tally.APP, FOR_CROWDS, FOR_CROWDS
    return (affinity.APP, FOR_PHOTOS, FOR_PHOTOS) if for_photos else (_EITHER, FOR_PHOTOS, NAME)
