"""Cuts a square window out of an image, and pastes one back. Each is two small matrix products, and bilinear."""

from keras import ops

from objectwise.layers.common import Tensor


def crop(images: Tensor, centres: Tensor, side: int) -> Tensor:
    """Returns [...,side,side] from [...,H,W], about (row, column) [...,2] from the middle. Outside, an image is 0."""
    rows, columns = _samplers(centres, side, images.shape[-2:])
    return ops.matmul(ops.matmul(rows, images), ops.swapaxes(columns, -1, -2))


def paste(windows: Tensor, centres: Tensor, size: tuple[int, ...]) -> Tensor:
    """The transpose of `crop`: returns images [...,H,W] that are 0 outside their windows."""
    rows, columns = _samplers(centres, windows.shape[-1], size)
    return ops.matmul(ops.swapaxes(rows, -1, -2), ops.matmul(windows, columns))


def centre_of_mass(weights: Tensor) -> Tensor:
    """Returns (row, column) [...,2] from the middle of [...,H,W]. With under a pixel of mass, it nears the middle."""
    profiles = ops.sum(weights, axis=-1), ops.sum(weights, axis=-2)
    moments = [ops.sum(profile * from_middle(profile.shape[-1]), axis=-1) for profile in profiles]
    return ops.stack(moments, axis=-1) / ops.maximum(ops.sum(profiles[0], axis=-1, keepdims=True), 1)


def blur(images: Tensor, radius: float) -> Tensor:
    """Returns Gaussian averages of [...,H,W]. Near a border, they are of the pixels that there are."""
    places = (from_middle(length) / radius for length in images.shape[-2:])
    rows, columns = (ops.softmax(-0.5 * ops.square(x[:, None] - x)) for x in places)
    across = ops.matmul(images, ops.transpose(columns))
    return ops.swapaxes(ops.matmul(ops.swapaxes(across, -1, -2), ops.transpose(rows)), -1, -2)


def from_middle(count: int) -> Tensor:
    return ops.arange(count, dtype="float32") - (count - 1) / 2


def bilinear_weights(places: Tensor, length: int) -> Tensor:
    """Returns what each of `length` pixels gives to `places` [...], which count pixels from the first: [...,length]."""
    return bilinear_weight(places[..., None], ops.arange(length, dtype="float32"))


def bilinear_weight(places: Tensor, pixels: Tensor) -> Tensor:
    """Returns what whole `pixels` give to `places` along one axis. The two broadcast."""
    below = ops.stop_gradient(ops.floor(places))
    # Unlike relu(1 - |distance|), this has the right gradient at whole pixels too.
    lower, upper = (ops.cast(pixels == below + step, "float32") for step in (0, 1))
    return lower + (places - below) * (upper - lower)


def _samplers(centres: Tensor, side: int, size: tuple[int, ...]) -> list[Tensor]:
    """Returns the weight that each row of a window gives each row of the image, and the same for columns."""
    return [
        bilinear_weights(centres[..., axis, None] + from_middle(side) + (n - 1) / 2, n) for axis, n in enumerate(size)
    ]
