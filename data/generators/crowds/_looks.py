"""How a layout looks through several instruments. Each returns [SIDE,SIDE,1 or 3], with white near 1."""

import math

import numpy as np
from scipy import ndimage

from objectwise.data.example import Rng
from objectwise.data.generators.crowds._layout import Layout
from objectwise.data.generators.crowds.chance import between, blurred, clouds, sometimes, spots, texture


def _inner_texture(rng: Rng, layout: Layout) -> np.ndarray:
    """Is finer than the objects, and breaks off between neighbours."""
    grain = max(layout.diameter * between(rng, 0.015, 0.11), 0.5)
    pattern = texture(rng, grain)
    return np.choose(layout.owner % 4, [np.rot90(pattern, turns) for turns in range(4)])


def _chromatin(rng: Rng, layout: Layout, mottled: float) -> np.ndarray:
    """Returns the dye in a nucleus, about 1: mottled, with nucleoli, and denser or thinner towards the rim."""
    dye = layout.dome ** sometimes(rng, 0.6, 0, 0.9) * 0.85 + 0.15
    dye *= np.exp(_inner_texture(rng, layout) * between(rng, mottled, 0.45) * np.exp(layout.each(rng, 0.3)))
    nucleoli = spots(rng, layout.diameter * rng.uniform(0.05, 0.12), rng.uniform(0.9, 1.8)) * (layout.reach < 0.85)
    dye *= 1 + nucleoli * sometimes(rng, 0.55, -0.7, 0.9)
    dye *= 1 + sometimes(rng, 0.25, 0.2, 1.2) * layout.rim(rng.uniform(0.08, 0.35))
    return dye * np.exp(clouds(rng, layout.diameter / rng.uniform(3, 6)) * rng.uniform(0, 0.25))


def _soft_glow(rng: Rng, layout: Layout) -> np.ndarray:
    """Returns the light of nuclei that fade towards their outlines, around a few bright clumps."""
    clumps = spots(rng, layout.diameter * rng.uniform(0.07, 0.13), rng.uniform(0.3, 1.1)) * (layout.reach < 0.7)
    return np.exp(-(layout.reach**2) * rng.uniform(0.3, 1.3)) * (1 + clumps * sometimes(rng, 0.75, 0.4, 1.8))


def _out_of_focus(rng: Rng, layout: Layout, signal: np.ndarray) -> np.ndarray:
    """Blurs some of the objects more than the rest."""
    if rng.random() > 0.35:
        return signal
    chosen = layout.each(rng) > rng.uniform(-0.5, 1)
    return signal * ~chosen + blurred(signal * chosen, layout.diameter * rng.uniform(0.03, 0.12))


def _surroundings(rng: Rng, layout: Layout) -> np.ndarray:
    """Returns ragged patches around the objects, such as the cytoplasm of nuclei."""
    near = blurred(layout.cover, min(layout.diameter * rng.uniform(0.3, 0.8), 14))
    ragged = near * np.exp(0.5 * clouds(rng, layout.diameter / 2, rng.random() < 0.4)) / (near.max() + 1e-6)
    return np.clip((ragged - rng.uniform(0.05, 0.3)) * between(rng, 1.5, 20), 0, 1)


def _debris(rng: Rng, layout: Layout) -> np.ndarray:
    """Specks that are too small beside the objects to be one of them."""
    if layout.diameter < 13 or rng.random() > 0.35:
        return np.zeros_like(layout.cover)
    return spots(rng, max(layout.diameter * rng.uniform(0.02, 0.06), 0.5), rng.uniform(2, 3.2))


def fluorescent(rng: Rng, layout: Layout) -> np.ndarray:
    brightness = layout.each(rng, rng.uniform(0.05, 0.55)).clip(-1, 1.2) + sometimes(rng, 0.3, 0.5, 1.3) * (
        layout.each(rng) > 1.6
    )
    depth = layout.cover + sometimes(rng, 0.5, 0, 0.8) * (layout.thickness - layout.cover)
    if rng.random() < 0.25:
        light = blurred(depth * np.exp(brightness) * _soft_glow(rng, layout), layout.diameter * rng.uniform(0.03, 0.08))
    else:
        light = _out_of_focus(rng, layout, depth * np.exp(brightness) * _chromatin(rng, layout, 0.03))
    stray = sometimes(rng, 0.6, 0.05, 0.7) + sometimes(rng, 0.12, 0.5, 3)  # From other planes of a thick specimen.
    light = (light + stray * blurred(light, min(layout.diameter * rng.uniform(0.2, 0.9), 12))) / (1 + stray / 2)
    haze = np.exp(0.3 * texture(rng, between(rng, 1, 12)))
    if rng.random() < 0.3:
        light += rng.uniform(0.04, 0.3) * _surroundings(rng, layout) * haze
    light += sometimes(rng, 0.3, 0.02, 0.2) * haze + rng.uniform(0.1, 0.8) * _debris(rng, layout)
    picture = (light * between(rng, 0.12, 0.9) + rng.uniform(0, 0.08))[..., None]
    if rng.random() < 0.12:  # A colour for the dye, and perhaps another for a second one.
        second = sometimes(rng, 0.5, 0.1, 0.5) * _surroundings(rng, layout) * haze * (1 - 0.7 * layout.cover)
        colour = rng.permutation([1, rng.random() ** 2, 0])
        return picture * colour + second[..., None] * (1 - colour) * rng.random(3)
    return picture


def stained(rng: Rng, layout: Layout) -> np.ndarray:
    """Two dyes absorb light: one in the objects, and one in the tissue around them."""
    dye = layout.cover * np.exp(layout.each(rng, rng.uniform(0.1, 0.5))) * _chromatin(rng, layout, 0.12)
    dye = _out_of_focus(rng, layout, dye) * between(rng, 0.5, 1.8) + 0.6 * _debris(rng, layout)
    fibres = clouds(rng, between(rng, 0.8, 5), streaky=True) * rng.random() + texture(rng, between(rng, 1, 10))
    tissue = np.exp(fibres * rng.uniform(0.1, 0.45))
    if rng.random() < 0.5:
        tissue *= np.clip(clouds(rng, between(rng, 3, 20), rng.random() < 0.5) * 4 + rng.uniform(0, 5), 0, 1)
    if rng.random() < 0.4:
        tissue *= rng.uniform(0, 0.6) + _surroundings(rng, layout)
    elif rng.random() < 0.3:  # Flat cells, far larger than their nuclei, that lie on each other.
        near = blurred(layout.cover, min(layout.diameter, 16))
        edges = (near / (near.max() + 1e-6) + clouds(rng, 20) * 0.4 - rng.uniform(0.1, 0.6) for _ in range(3))
        tissue = np.sqrt(tissue) * sum(np.clip(edge * 50, 0, 1) * rng.uniform(0.4, 1) for edge in edges)
    tissue *= between(rng, 0.05, 0.7) * (1 - rng.uniform(0, 0.8) * layout.cover)
    first = np.array([0.65, 0.9, 0.3]) * np.exp(rng.normal(0, 0.25, 3))
    second = np.array([0.15, 0.9, 0.3]) * np.exp(rng.normal(0, 0.3, 3)) if rng.random() < 0.6 else first * 0.6
    absorbed = dye[..., None] * first + tissue[..., None] * second + sometimes(rng, 0.5, 0, 0.5) * first
    picture = np.exp(-absorbed) * rng.uniform(0.75, 1)
    if rng.random() < 0.25:
        return picture.mean(axis=-1, keepdims=True)
    return picture[..., rng.permutation(3)] if rng.random() < 0.3 else picture


def transmitted(rng: Rng, layout: Layout) -> np.ndarray:
    """Particles under an electron beam: solid, hollow or with a core, on a grainy film."""
    mass = 0.15 + 0.85 * layout.dome ** sometimes(rng, 0.6, 0.1, 1.2)
    core = np.clip((rng.uniform(0.4, 0.88) + layout.each(rng, 0.04) - layout.reach) * layout.radius / 1.5, 0, 1)
    mass *= 1 + core * sometimes(rng, 0.25, -0.8, 1.2)
    mass *= np.exp(_inner_texture(rng, layout) * sometimes(rng, 0.65, 0, 0.35))
    mass *= np.exp(layout.each(rng, rng.uniform(0, 0.45)) + layout.facet * sometimes(rng, 0.25, 0, 0.35))
    mass *= layout.cover + sometimes(rng, 0.7, 0.4, 1.3) * (layout.thickness - layout.cover)
    strength = between(rng, 0.3, 3.5)
    film = texture(rng, between(rng, 0.5, 2)) * between(rng, 0.01, 0.14) + 0.4 * _debris(rng, layout)
    film += texture(rng, between(rng, 2, 30)) * sometimes(rng, 0.5, 0, 0.12)
    if rng.random() < 0.2:
        film += rng.uniform(0.1, 0.35) * _surroundings(rng, layout)
    picture = np.exp(-strength * mass - film * min(strength, 1.3))
    picture += sometimes(rng, 0.3, 0.2, 1.2) * (picture - blurred(picture, rng.uniform(1, 3)))  # A fringe.
    picture = picture * rng.uniform(0.45, 0.95) + rng.uniform(0, 0.12)
    return (1 - picture if rng.random() < 0.15 else picture)[..., None]


def _slope_towards(height: np.ndarray, way: float) -> np.ndarray:
    down, across = np.gradient(height)
    return down * math.sin(way) + across * math.cos(way)


def _relief(rng: Rng, layout: Layout, way: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns how far each pixel of an object faces the light, from -1 to 1, and the shadow on the ground."""
    flat_top = min(sometimes(rng, 0.4, 0.3, 0.9), 0.9)
    height = np.sqrt(1 - np.clip((layout.reach - flat_top) / (1 - flat_top), 0, 1) ** 2) * (1 - flat_top)
    slope = _slope_towards(height * layout.radius, way) + sometimes(rng, 0.6, 0, 0.7) * _slope_towards(
        _inner_texture(rng, layout), way
    ) * max(layout.diameter / 30, 0.5)
    length = layout.diameter * rng.uniform(0, 0.3)
    cast = ndimage.shift(layout.cover, (length * math.sin(way), length * math.cos(way)), order=0)
    shadow = blurred(cast, min(layout.diameter * rng.uniform(0.03, 0.2), 10)) * sometimes(rng, 0.6, 0.1, 0.8)
    return slope / np.sqrt(1 + slope**2), shadow


def scanned(rng: Rng, layout: Layout) -> np.ndarray:
    """Particles in a scanning electron microscope, where edges glow or fall dark, on a rough support."""
    way = rng.uniform(0, 2 * np.pi)
    facing, shadow = _relief(rng, layout, way)
    edge = rng.uniform(0.2, 1.2) if rng.random() < 0.6 else rng.uniform(-0.75, -0.1)
    body = (1 + edge * layout.rim(between(rng, 0.05, 0.5))) * (1 + facing * sometimes(rng, 0.75, 0.05, 0.6))
    body *= np.exp(layout.each(rng, rng.uniform(0, 0.2)) + _inner_texture(rng, layout) * sometimes(rng, 0.6, 0, 0.2))
    body *= 1 + layout.facet * sometimes(rng, 0.25, 0, 0.3) * (layout.reach > sometimes(rng, 0.6, 0.4, 0.8))
    if not layout.pressed:  # What lies lower gets less light.
        body *= 1 - sometimes(rng, 0.5, 0.1, 0.6) * (1 - layout.owner / max(len(layout.places), 1))
    rough = texture(rng, between(rng, 0.7, 8))
    rough = rough if rng.random() < 0.5 else _slope_towards(rough, way) * 2
    ground = rng.uniform(0.05, 0.95 if edge > 0.5 else 0.7) * np.exp(rough * between(rng, 0.01, 0.22)) * (1 - shadow)
    ground += 0.5 * _debris(rng, layout)
    return ((body * layout.cover + ground * (1 - layout.cover)) * rng.uniform(0.3, 0.75))[..., None]


def unstained(rng: Rng, layout: Layout) -> np.ndarray:
    """Clear cells, which show by their halo in phase contrast, their relief, or their dark outline."""
    height = np.exp(layout.each(rng, 0.35)) * (layout.radius / max(layout.diameter / 3, 1)).clip(0.4, 2) ** -0.7
    middle = np.exp(-((layout.reach / rng.uniform(0.35, 0.9)) ** 2))
    depth = layout.cover * height * (between(rng, 0.15, 0.8) + middle * rng.uniform(0, 1))
    depth *= 1 - rng.uniform(0.2, 0.7) * layout.rim(0.05)
    grain = max(layout.diameter * rng.uniform(0.012, 0.04), 0.5)
    ring = np.exp(-(((layout.reach - rng.uniform(0, 0.45)) / rng.uniform(0.25, 0.5)) ** 2))
    organelles = spots(rng, grain, rng.uniform(0.5, 1.5)) * rng.uniform(0, 0.8) + clouds(rng, grain) * rng.uniform(
        0, 0.25
    )
    depth += layout.cover * (ring * organelles + _inner_texture(rng, layout) * rng.uniform(0.01, 0.1))
    ruffles = np.maximum(clouds(rng, layout.diameter / 6), 0) * layout.rim(0.08) * layout.cover
    depth += ruffles * sometimes(rng, 0.7, 0.1, 0.6) + texture(rng, between(rng, 0.7, 4)) * between(rng, 0.004, 0.04)
    depth += 0.5 * _debris(rng, layout) + spots(rng, 2 * grain, rng.uniform(2, 3)) * sometimes(rng, 0.6, 0.05, 0.4)
    kind = rng.random()
    if kind < 0.75:
        signal = blurred(depth, max(layout.diameter * between(rng, 0.04, 0.18), 1)) * rng.uniform(0.75, 1) - depth
        signal += between(rng, 0.3, 3) * np.maximum(signal, 0) * blurred(depth, 2) * 2
        signal += (layout.each(rng) > 1.4) * layout.rim(0.25) * sometimes(rng, 0.5, 0.4, 1.5)  # Dividing cells glow.
    elif kind < 0.87:
        signal = _slope_towards(blurred(depth, 0.7), rng.uniform(0, 7)) * 2
    else:
        signal = ndimage.gaussian_laplace(depth, rng.uniform(0.8, 2)) * rng.choice((-3, 3))
        signal -= 0.4 * layout.rim(0.08) * layout.cover
    return (rng.uniform(0.35, 0.6) + signal * between(rng, 0.2, 0.7))[..., None]


def walled(rng: Rng, layout: Layout) -> np.ndarray:
    """Cells or grains of which mostly the walls show."""
    walls = layout.rim(0.04) * layout.cover
    between_two = ndimage.maximum_filter(layout.label, 2) != ndimage.minimum_filter(layout.label, 2)
    walls = blurred(np.maximum(walls, between_two), rng.uniform(0.3, 1.2)) * np.exp(0.3 * clouds(rng, 4))
    inside = layout.cover * np.exp(layout.each(rng, 0.3) + 0.2 * _inner_texture(rng, layout))
    inside *= 1 - sometimes(rng, 0.5, 0.3, 0.9) * np.clip((0.45 - layout.reach) * 8, 0, 1)  # A nucleus.
    picture = 0.1 + walls * rng.uniform(-0.3, 0.8) + inside * rng.uniform(0.1, 0.45)
    return (1 - picture if rng.random() < 0.4 else picture)[..., None]


def photographed(rng: Rng, layout: Layout) -> np.ndarray:
    """Coins, pills, seeds or sweets on a table."""
    facing, shadow = _relief(rng, layout, rng.uniform(0, 2 * np.pi))
    own, table = (np.clip(rng.uniform(0.1, 0.9) + rng.normal(0, between(rng, 0.02, 0.3), 3), 0.02, 1) for _ in range(2))
    if np.abs(own - table).max() < 0.2:
        table = (table + 0.5) % 1
    variety = between(rng, 0.02, 0.7)
    colour = own * np.exp(
        np.stack([layout.each(rng, variety) for _ in range(3)], -1) + layout.each(rng, 0.1)[..., None]
    )
    shade = (1 + facing * rng.uniform(0.1, 0.6)) * (1 - rng.uniform(-0.2, 0.6) * layout.rim(between(rng, 0.05, 0.4)))
    shade *= np.exp(_inner_texture(rng, layout) * sometimes(rng, 0.6, 0, 0.3))
    shade *= 1 + sometimes(rng, 0.3, -0.4, 0.4) * np.exp(-(((layout.reach - rng.uniform(0.5, 0.9)) / 0.06) ** 2))
    gleam = np.exp(-(((facing - 0.45) / 0.12) ** 2)) * (layout.reach < 0.55) * sometimes(rng, 0.4, 0.2, 0.8)
    body = np.minimum(colour, 1) * shade[..., None] + gleam[..., None]
    grain = np.exp(texture(rng, between(rng, 0.5, 6)) * between(rng, 0.005, 0.2)) * (1 - shadow)
    picture = body * layout.cover[..., None] + table * (grain * (1 - layout.cover))[..., None]
    return picture.mean(axis=-1, keepdims=True) if rng.random() < 0.25 else picture
