"""Makes a self-contained HTML page of pictures."""

import base64
import html
import io
import os
import urllib.parse
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

_LARGEST_PNG = 100_000  # Bytes. A picture that needs more is a photograph, which JPEG suits.
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 2em; color: #222 }
figure { display: inline-block; margin: 0 2em 1.5em 0; vertical-align: top }
figcaption { font-weight: 600; max-width: 36em; overflow-wrap: anywhere }
figcaption a { font-weight: 400; font-size: 13px; margin-left: 0.6em; white-space: nowrap }
figure span { display: inline-block; margin-right: 4px; font-size: 12px; color: #555 }
td, th { padding: 2px 1.5em 2px 0; text-align: left; border-bottom: 1px solid #ddd }
table { border-collapse: collapse }
img { display: block; max-width: 100% }
"""


class Figure(NamedTuple):
    caption: str
    pictures: Mapping[str, np.ndarray]  # uint8, by caption.
    links: Mapping[str, str] = {}  # Paths below the page's folder, by their text.


class Section(NamedTuple):
    heading: str
    text: str
    figures: Sequence[Figure]
    table: Sequence[Sequence[object]] = ()  # Its first row is the heading.


def page(title: str, sections: Sequence[Section], failures: Sequence[str] = ()) -> bytes:
    """Every string is shown as text, whatever it holds."""
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f"{_tag('title', title)}<style>{_STYLE}</style>{_tag('h1', title)}",
    ]
    if failures:
        parts += [_tag("h2", "Not done"), "<ul>", *(_tag("li", failure) for failure in failures), "</ul>"]
    for section in sections:
        parts += [_tag("h2", section.heading), _tag("p", section.text), *map(_figure, section.figures)]
        parts += [_table(section.table)] if section.table else []
    return "\n".join([*parts, "</html>"]).encode(errors="replace")  # File names need not be UTF-8.


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"


def _table(rows: Sequence[Sequence[object]]) -> str:
    lines = ("".join(_tag("td" if index else "th", str(cell)) for cell in row) for index, row in enumerate(rows))
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _figure(figure: Figure) -> str:
    cells = []
    for caption, pixels in figure.pictures.items():
        text = html.escape(caption)
        cells.append(f'<span><img alt="{text}" src="{_data_url(pixels)}">{text}</span>')
    links = "".join(
        f' <a href="{urllib.parse.quote(os.fsencode(path))}">{html.escape(text)}</a>'
        for text, path in figure.links.items()
    )
    return f"<figure><figcaption>{html.escape(figure.caption)}{links}</figcaption>{''.join(cells)}</figure>"


def _data_url(pixels: np.ndarray) -> str:
    for kind, options in (("png", {"compress_level": 3}), ("jpeg", {"quality": 90, "subsampling": 0})):
        Image.fromarray(pixels).save(encoded := io.BytesIO(), kind, **options)
        if encoded.tell() <= _LARGEST_PNG:
            break
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
