"""What happens between a specimen and its file: uneven light, blur, noise, lettering and compression."""

import io
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from objectwise.data.example import Rng
from objectwise.data.generators.crowds.chance import SIDE, between, blurred, clouds, sometimes


def recorded(rng: Rng, picture: np.ndarray, diameter: float, most_blur: float, lettered: bool) -> np.ndarray:
    """Returns uint8 [SIDE,SIDE,3]. Blur and noise leave objects of this diameter visible."""
    picture = picture.astype(np.float32) * np.exp(clouds(rng, 45) * sometimes(rng, 0.6, 0, 0.2))[..., None]
    picture = blurred(picture, min(between(rng, 0.3, most_blur), 0.3 + diameter / 11))
    contrast = max(float(np.ptp(picture[::2, ::2], axis=(0, 1)).max()), 0.05)
    noise = clouds(rng, between(rng, 0.5, 1.3)) if rng.random() < 0.35 else rng.standard_normal((SIDE, SIDE))
    noise = noise[..., None] if rng.random() < 0.7 else rng.standard_normal(picture.shape)
    if rng.random() < 0.5:  # Brighter pixels are noisier.
        noise = noise * np.sqrt(np.maximum(picture, 0.01) / max(picture.max(), 0.01))
    loudest = min(0.03 + diameter / 250, 0.16) * (1 if rng.random() < 0.6 else 0.2)
    picture = picture + noise * contrast * between(rng, 0.003, loudest)
    picture = np.clip(picture, 0, 1) ** (between(rng, 0.6, 1.5) if rng.random() < 0.4 else 1)
    image = Image.fromarray(np.broadcast_to(np.rint(picture * 255).astype(np.uint8), (SIDE, SIDE, 3)))
    if lettered:
        _letter(rng, image)
    if rng.random() < 0.2:
        image.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(35, 95)))
        image = Image.open(file)
    return np.asarray(image)


def _letter(rng: Rng, image: Image.Image) -> None:
    """Adds a figure's letter, a scale bar or an instrument's footer, none of which is an object."""
    for _ in range(rng.integers(1, 3)):
        size, large = between(rng, 4, 44), Image.new("L", (2 * SIDE, 2 * SIDE))
        draw, ink = ImageDraw.Draw(large), str(rng.choice(("white", "black")))
        x, y = rng.uniform(-size, SIDE - size), rng.uniform(-size / 3, SIDE - size)
        letter, kind = rng.choice(list(string.ascii_letters[:8] + "ABCDEFG")), rng.random()
        scale = f"{rng.choice((1, 2, 5, 10, 20, 50, 100, 200, 500))} {rng.choice(('nm', 'um', 'mm'))}"
        words = "".join(rng.choice(list(string.ascii_letters + string.digits + "   ."), rng.integers(2, 25)))
        text = str(rng.choice((letter, f"({letter})", f"{letter})"))) if kind < 0.3 else scale if kind < 0.8 else words
        font = ImageFont.load_default(2 * size)
        draw.text((2 * x, 2 * y), text, 255, font, stroke_width=sometimes(rng, 0.7, 0, size / 12))
        width = draw.textlength(text, font) / 2
        if text == scale:
            top = y + size * rng.choice((-0.4, 1.3))
            bar = (x, top, x + width * rng.uniform(0.6, 1.8), top + max(size * rng.uniform(0.08, 0.45), 0.5))
            draw.rectangle([2 * side for side in bar], 255)
        if rng.random() < 0.2 and size < 24:
            plate = (0, y - 2, SIDE, y + size * 1.9) if text == words else (x - 2, y - 1, x + width + 2, y + size * 1.4)
            ImageDraw.Draw(image).rectangle(plate, "black" if ink == "white" else "white")
        image.paste(ink, mask=large.reduce(2))
