import numpy as np
import pytest
import tifffile
from helpers import save_image

from objectwise.api import _inputs
from objectwise.apps import rc
from objectwise.data.errors import UserError
from objectwise.data.readers import images, sources, video
from objectwise.data.reading import Reading
from objectwise.runner import cli, overrides

RAMP = np.arange(12 * 16).reshape(12, 16)
# Five channels, each of a range of its own.
VALUES = np.dstack([RAMP * 300, RAMP[::-1], RAMP * 20, RAMP[:, ::-1] * 5 + 9, RAMP % 7]).astype(np.uint16)
PLANES = VALUES.transpose(2, 0, 1)


def load_all(path, **settings):
    return [item.load() for item in sources.open_source(path, reading=Reading(**settings))()]


@pytest.mark.parametrize("channel", [1, 2, 4, 5])
@pytest.mark.parametrize("kind", ["imagej", "ome", "samples", "npz", "array"])
def test_a_channel_is_read_as_if_it_were_saved_alone_and_all_are_measured(kind, channel, tmp_path, caplog):
    if kind == "npz":
        np.savez(path := tmp_path / "a.npz", images=[VALUES])
    elif kind == "samples":
        tifffile.imwrite(path := tmp_path / "a.tif", VALUES, photometric="minisblack", planarconfig="contig")
    elif kind != "array":
        tifffile.imwrite(path := tmp_path / "a.tif", PLANES, metadata={"axes": "CYX"}, **{kind: True})
    chosen = {"channel": str(channel), "invert": True}
    (found,) = [_inputs.image_example(VALUES, "a", Reading(**chosen))] if kind == "array" else load_all(path, **chosen)
    np.testing.assert_array_equal(found["image"], 255 - images.from_array(PLANES[channel - 1], "a"))
    np.testing.assert_array_equal(found["values"], VALUES, strict=True)
    assert "channels" not in caplog.text


def test_a_fourth_channel_that_passes_for_opacity_can_be_chosen(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VALUES[..., :4], photometric="rgb")
    np.testing.assert_array_equal(load_all(tmp_path, channel="4")[0]["image"], images.from_array(PLANES[3], "a"))
    np.testing.assert_array_equal(load_all(tmp_path)[0]["values"], VALUES[..., :3])


def test_a_colour_names_a_channel_of_stills_and_of_frames(tmp_path):
    save_image(tmp_path / "0.png", colours := VALUES[..., :3].astype(np.uint8))
    (frames,) = video.open_videos(tmp_path, reading=Reading(channel="Blue"))
    for found in (*load_all(tmp_path, channel="blue"), *frames.frames()):
        np.testing.assert_equal(found, {"image": colours[..., 2:], "values": colours})
    assert load_all(tmp_path)[0].keys() == {"image"}


def test_a_missing_channel_fails_only_its_file_and_names_the_cure(tmp_path):
    for name, values in {"a": PLANES[:2], "b": PLANES}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", values, imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite(tmp_path / "c.tif", PLANES)
    lacking, good, pages = sources.open_source(tmp_path, reading=Reading(channel="4"))()
    with pytest.raises(UserError, match=r"a\.tif: has 2 channels.*from 1 to 2"):
        lacking.load()
    with pytest.raises(UserError, match="If its 5 pages are channels"):
        pages.load()
    assert good.load()["image"].shape == (12, 16, 1)


@pytest.mark.parametrize(("array", "channel"), [(PLANES, "4"), (VALUES, "")])
def test_an_array_whose_channels_are_unclear_is_refused(array, channel):
    with pytest.raises(UserError, match=r"channels last.*channel=NUMBER"):
        _inputs.image_example(array, "a", Reading(channel=channel))


def test_only_the_chosen_channel_of_floats_must_be_shares_of_white():
    floats = np.dstack([RAMP / 255, RAMP])
    np.testing.assert_array_equal(_inputs.image_example(floats, "a", Reading(channel="1"))["image"][..., 0], RAMP)
    with pytest.raises(UserError, match="floats from 0 to 191"):
        _inputs.image_example(floats, "a", Reading(channel="2"))


def test_the_flags_are_short_for_settings():
    command = ["predict", "--model=m", "--input=a", "--output=b"]
    flags = cli.parse(rc.APP, [*command, "--channel=4", "--pixel_size=0.65"])
    config = next(iter(rc.APP.presets.values()))
    reading = overrides.apply(config, flags.overrides, config.inference_fields).reading
    assert (reading.channel_number, reading.pixel_size) == (4, 0.65)
    for bad in ("--channel=0", "--channel=dapi", "--pixel_size=0", "--pixel_size=nan"):
        with pytest.raises(UserError, match=f"{bad.partition('=')[0]}: must be a number"):
            cli.parse(rc.APP, [*command, bad])


def test_the_palette_of_imagej_only_tints_what_is_measured(tmp_path):
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", RAMP.astype(np.uint8), imagej=True, colormap=green)
    np.testing.assert_array_equal(load_all(tmp_path)[0]["values"], RAMP[..., None])


def imagej(unit, *resolution):
    return {"imagej": True, "resolution": resolution, "metadata": {"unit": unit}}


def ome(**sizes):
    return {"ome": True, "metadata": {f"PhysicalSize{key}": value for key, value in sizes.items()}}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (imagej("micron", 4, 2), [0.5, 0.25]),
        (imagej("\\u00B5m", 1, 1), [1, 1]),
        (imagej("nm", 0.5, 0.5), [0.002, 0.002]),
        (imagej("cm", 100, 100), [100, 100]),
        (imagej("pixel", 1, 1), None),
        (imagej("inch", 300, 300), None),
        (ome(X=0.25, Y=0.5), [0.5, 0.25]),
        (ome(X=250, Y=2, XUnit="nm", YUnit="mm"), [2000, 0.25]),
        (ome(), None),
        ({"resolution": (40_000, 20_000), "resolutionunit": "centimeter"}, [0.5, 0.25]),
        ({"resolution": (25_400, 50_800), "extratags": [(274, "H", 1, 6)]}, [1, 0.5]),
        *[({"resolution": (dpi, dpi), "resolutionunit": "inch"}, None) for dpi in (1, 72, 96, 300)],
        *[({"resolution": (dots, dots), "resolutionunit": "centimeter"}, None) for dots in (0, 1, 28, 118.11)],
        ({}, None),
    ],
)
def test_the_pixel_size_is_the_flags_or_else_the_files(options, expected, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PLANES[0], **options)
    assert load_all(tmp_path)[0].get("pixel_size") == (expected and pytest.approx(expected))
    assert load_all(tmp_path, pixel_size=3)[0]["pixel_size"].tolist() == [3, 3]


@pytest.mark.parametrize("values", [(RAMP + 33_022).astype(np.uint16), (RAMP - 99).astype(np.int16), RAMP * 1e-3 + 7])
@pytest.mark.parametrize("invert", [False, True])
def test_an_image_can_be_stretched_over_its_own_range(values, invert, tmp_path, caplog):
    values = values.repeat(4, 0).repeat(4, 1)
    shares = (values - values.min()) / np.ptp(values)
    values[0, 0] = -9999 if values.dtype.kind != "u" else 0  # A dead pixel.
    tifffile.imwrite(tmp_path / "a.tif", values)
    (found,) = load_all(tmp_path, own_range=True, invert=invert)
    expected = (1 - shares if invert else shares)[1:]
    np.testing.assert_allclose(found["image"][1:, :, 0], 255 * expected, atol=0.51)
    assert not caplog.text
