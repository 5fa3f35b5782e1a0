import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from objectwise.data.errors import UserError
from objectwise.data.readers import images, sources, video
from objectwise.data.reading import Reading

GREY = np.linspace(0, 255, 12 * 16).round().astype(np.uint8).reshape(12, 16)
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])


def deep(pixels, bits):
    return (pixels * ((2**bits - 1) / 255)).round().astype(np.uint16)


def load_all(path, **settings):
    return [item.load()["image"] for item in sources.open_source(path, reading=Reading(**settings))()]


TIFFS = {
    **{f"{bits} bits": (deep(GREY, bits), {}, GREY) for bits in (8, 10, 12, 14, 16)},
    "dark, of 12 stated bits": (deep(GREY // 8, 12), {"bitspersample": 12}, GREY // 8),
    "lzw": (deep(COLOUR, 12), {"compression": "lzw", "photometric": "rgb"}, COLOUR),
    "floats to 255": (GREY.astype(np.float32), {}, GREY),
    "floats to 0.5": (GREY // 2 / 255, {}, GREY // 2),
    "faint floats": (GREY * 1e-9, {}, GREY),
    "kelvins": (290 + GREY / 25.5, {}, GREY),
    "signed": (GREY.astype(np.int16) * 8 - 1000, {}, GREY),
    "counts": (GREY.astype(np.uint32) * 10_000, {}, GREY),
    "float colour": (COLOUR / 255, {"photometric": "rgb"}, COLOUR),
    "white is zero": (255 - GREY, {"photometric": "miniswhite"}, GREY),
    "white is zero in 12 bits": (deep(255 - GREY, 12), {"photometric": "miniswhite"}, GREY),
    "one bit": (GREY < 99, {"photometric": "miniswhite"}, 255 * (GREY >= 99)),
    "planes": (COLOUR.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, COLOUR),
    "channels": (deep(COLOUR, 12).transpose(2, 0, 1), {"imagej": True, "metadata": {"axes": "CYX"}}, COLOUR),
    "two channels": (COLOUR.transpose(2, 0, 1)[:2], {"ome": True, "metadata": {"axes": "CYX"}}, COLOUR * [1, 1, 0]),
    "palette": (
        255 - GREY,
        {"colormap": np.tile(np.arange(256, dtype=np.uint16)[::-1] * 257, (3, 1))},
        COLOUR[..., [0] * 3],
    ),
    "premultiplied": (np.dstack([GREY] * 4), {"extrasamples": ["assocalpha"]}, COLOUR[..., [0] * 3]),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_a_tiff_file_equals_its_twin_of_eight_bits(kind, tmp_path):
    values, options, twin = TIFFS[kind]
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    np.testing.assert_array_equal(load_all(tmp_path), [np.atleast_3d(twin)])


@pytest.mark.parametrize("twin", [GREY, COLOUR])
def test_twelve_bits_in_a_png(twin, tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep(twin, 12)))
    np.testing.assert_array_equal(load_all(tmp_path), [np.atleast_3d(twin)])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("suffix", "mode"), [("png", "RGB"), ("tif", "RGB"), ("tif", "CMYK"), ("heic", "RGB"), ("avif", "RGB")]
)
def test_every_orientation_is_applied_once(orientation, suffix, mode, tmp_path):
    picture = Image.fromarray(COLOUR)
    picture.getexif()[0x0112] = orientation
    picture.convert(mode).save(
        tmp_path / f"a.{suffix}", exif=picture.getexif().tobytes(), **({} if suffix == "tif" else {"quality": 100})
    )
    assert abs(load_all(tmp_path)[0] - np.asarray(ImageOps.exif_transpose(picture), int)).mean() < 20


def test_the_levels_are_stated_once_and_can_be_set(tmp_path, caplog):
    for name in ("a.tif", "b.tif"):
        tifffile.imwrite(tmp_path / name, GREY.astype(np.uint16) * 2 + 100)
    Image.fromarray(GREY).save(tmp_path / "c.png")
    assert load_all(tmp_path)[0].max() == round(610 / 1023 * 255)
    assert caplog.text.count("1023 as white") == caplog.text.count("--config.white_level") == 1
    np.testing.assert_array_equal(load_all(tmp_path, black_level=100, white_level=610), [GREY[..., None]] * 3)
    with pytest.raises(UserError, match="white_level"):
        Reading(black_level=100)


@pytest.mark.parametrize("how", ["at once", "page by page", "compressed", "hyperstack", "npz"])
def test_the_pages_of_a_stack_share_one_scale(how, tmp_path):
    path, twins = tmp_path / "a.tif", np.stack([GREY // 16, GREY, GREY // 2, GREY // 4, GREY // 8])[..., None]
    if how == "npz":
        np.savez(path := tmp_path / "a.npz", images=deep(twins, 12))
    elif how == "hyperstack":
        twins = np.concatenate([twins, twins[::-1], twins], axis=-1)
        tifffile.imwrite(path, deep(twins, 12).transpose(0, 3, 1, 2), imagej=True, metadata={"axes": "TCYX"})
    else:
        for part in deep(twins[..., 0], 12) if how == "page by page" else [deep(twins[..., 0], 12)]:
            tifffile.imwrite(path, part, append=True, compression="zlib" if how == "compressed" else None)
    np.testing.assert_array_equal(load_all(path), twins)
    if how != "npz":
        assert [item.stem for item in sources.open_source(tmp_path)()] == [f"a/{index:06}" for index in range(5)]
        for given in (path, tmp_path):
            (found,) = video.open_videos(given)
            np.testing.assert_array_equal([frame["image"] for frame in found.frames()], twins)


@pytest.mark.parametrize(
    ("unit", "dtype", "stray"),
    [(3, np.uint16, 65535), (3, np.uint16, 4095), (1 / 255, np.float32, 1e6), (0.3, np.float32, -9999)],
)
def test_hot_and_dead_pixels_do_not_set_the_scale(unit, dtype, stray):
    clean = (GREY.repeat(6, 0).repeat(6, 1) * float(unit)).astype(dtype)
    faulty = clean.copy()
    faulty[[3, 3, 20, 50], [3, 4, 60, 9]] = stray
    np.testing.assert_array_equal(*(images.from_array(x, "a")[faulty == clean] for x in (faulty, clean)))


def test_a_tiny_bright_object_sets_the_scale():
    picture = np.full((100, 100), 1000, np.uint16)
    picture[5:7, 5:7] = 65535
    assert np.unique(images.from_array(picture, "a")).tolist() == [4, 255]


@pytest.mark.parametrize("kind", ["png", "tif", "array", "list", "stream"])
def test_the_frames_of_a_video_share_one_scale(kind, tmp_path):
    twins = np.stack([GREY if kind == "stream" else GREY // 16, GREY, GREY // 8])[..., None]
    frames = deep(twins, 12)
    if kind in ("png", "tif"):
        for index, frame in enumerate(frames):
            Image.fromarray(frame[..., 0]).save(tmp_path / f"{index}.{kind}")
        found = [frame["image"] for frame in video.open_videos(tmp_path)[0].frames()]
    else:
        given = {"array": frames, "list": list(frames), "stream": iter(frames)}[kind]
        found = [images.from_array(frame, "a", scaled) for frame, scaled in images.on_one_scale(given, Reading())]
    np.testing.assert_array_equal(found, twins)


def test_a_stream_that_starts_dark_is_not_burnt_out(caplog):
    scales = images.on_one_scale(iter(deep(np.stack([GREY // 32, GREY, GREY // 32]), 12)), Reading())
    assert [scaled.white_level for _, scaled in scales] == [255, 4095, 4095]
    assert "From frame 1, 4095 is white" in caplog.text


@pytest.mark.parametrize("kept", [0.3, 0.55, 0.9])
@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"metadata": None, "compression": "zlib"}])
def test_a_stack_that_breaks_off_is_reported(kept, options, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([GREY] * 9), **options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=r"a\.tif"):
        load_all(tmp_path)


def test_channels_past_the_third_are_named(tmp_path, caplog):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([*COLOUR.transpose(2, 0, 1), GREY]), imagej=True)
    np.testing.assert_array_equal(load_all(tmp_path), [COLOUR])
    assert "has 4 channels" in caplog.text


@pytest.mark.parametrize("transparent", [False, True])
def test_dark_objects_get_a_warning_that_names_the_cure(transparent, caplog):
    clean = np.pad(np.full((4, 4, 1), 255, np.uint8), [(3, 3), (3, 3), (0, 0)])
    dark = np.dstack([0 * clean, clean]) if transparent else 255 - clean
    inverted = images.from_array(dark, "a", Reading(invert=True, expects_dark_ground=True))
    np.testing.assert_array_equal(inverted, clean)
    images.from_array(255 - clean, "a", Reading())
    assert not caplog.text
    images.from_array(dark, "a", Reading(expects_dark_ground=not transparent))
    assert "--config.invert=true" in caplog.text


def test_files_that_are_no_images_are_named_as_skipped(tmp_path, caplog):
    for name in ("a.tif", "a.NEF"):
        tifffile.imwrite(tmp_path / name, GREY)
    for name in ("b.psd", "notes.txt"):
        (tmp_path / name).write_text("x")
    assert len(load_all(tmp_path)) == 1
    assert "an image: a.NEF, b.psd." in caplog.text
