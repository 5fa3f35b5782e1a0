"""What runs when no model is named: `tally` for a picture of a crowd, and `affinity` for any other."""

import dataclasses
from collections.abc import Collection

from objectwise.apps import affinity, tally
from objectwise.apps.commands import prompts, videos
from objectwise.data.errors import UserError
from objectwise.runner import App, setting

FOR_CROWDS, FOR_PHOTOS = "tally_general", "affinity_photos"
NAME = f"{FOR_CROWDS} or {FOR_PHOTOS}"


@dataclasses.dataclass(frozen=True)
class _Config(affinity.AffinityConfig):
    camera: str = setting("", "The `camera.npz` that an earlier video of this camera left. `--camera` sets it.")

    inference_fields = (*affinity.AffinityConfig.inference_fields, "camera")
    task_name = f"{__name__}._task:EitherModel"
    ignores_brightness = True  # A dim micrograph must keep its depth.


# It loads the model of photographs, which downloads nothing until it is given one. Its task loads the other.
EITHER = dataclasses.replace(
    affinity.APP,
    presets={"photos": _Config()},
    commands={name: videos.with_camera_flag(affinity.APP.commands[name]) for name in videos.COMMANDS},
)


def model_for(settings: Collection[str]) -> tuple[App, str, str]:
    """Returns the app, the MODEL and a name to show. A setting or a prompt that only one model has selects it."""
    of_crowds, of_photos = set(tally.TallyConfig.inference_fields), {*_Config.inference_fields, *prompts.FLAGS}
    of_photos -= {"protocol", "camera"}  # They hold whichever model splits.
    for_crowds, for_photos = (sorted(x.intersection(settings)) for x in (of_crowds - of_photos, of_photos - of_crowds))
    if for_crowds and for_photos:
        raise UserError(
            f"{for_crowds[0]} is a setting of {FOR_CROWDS}, and {for_photos[0]} of {FOR_PHOTOS}. Leave one out."
        )
    if for_crowds:
        return tally.APP, FOR_CROWDS, FOR_CROWDS
    return (affinity.APP, FOR_PHOTOS, FOR_PHOTOS) if for_photos else (EITHER, FOR_PHOTOS, NAME)
