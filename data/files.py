"""Writes files and folders so that they appear whole or not at all."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from objectwise.data.errors import UserError

_PARTIAL = ".partial-"


def partial_path(folder: Path) -> Path:
    """Returns a hidden name for a file that is not whole yet."""
    return folder / f"{_PARTIAL}{uuid.uuid4().hex}"


def sync(path: Path) -> None:
    if path.is_dir() and not hasattr(os, "O_DIRECTORY"):  # Windows cannot open a folder.
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)  # It flushes only what it may write.
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def whole_file(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """Yields a file that replaces `path` once it is written. With `durable` it also survives a power cut."""
    partial = partial_path(path.parent)
    try:
        with partial.open("wb") as file:
            yield file
        if durable:
            sync(partial)
        os.replace(partial, path)
        if durable:
            sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def partial_folder(parent: Path) -> Iterator[Path]:
    """Yields a hidden folder to fill and then `publish`. It is removed if that does not happen."""
    partial = partial_path(parent)
    partial.mkdir()
    try:
        yield partial
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def publish(partial: Path, path: Path) -> None:
    for written in partial.rglob("*"):
        sync(written)
    partial.rename(path)
    sync(path.parent)


def is_partial(path: Path) -> bool:
    """Whether a killed process left this behind."""
    return path.name.startswith(_PARTIAL)


def exists(path: Path) -> bool:
    """Whether a name is taken, if only by a broken link. One that the disk cannot hold raises `OSError`."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def make_folder(path: Path, flag: str) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, FileNotFoundError, PermissionError) as error:
        raise UserError(f"{flag}={path}: cannot be made a folder ({error.strerror}). Choose another path.") from error


def write_json(path: Path, content: dict[str, Any]) -> None:
    with whole_file(path) as file:
        file.write(json.dumps(content, indent=2).encode() + b"\n")


def read_versioned_json(path: Path, newest_version: int, keys: tuple[str, ...]) -> dict[str, Any]:
    """Reads a JSON object that has these keys and a `format_version` that this release knows."""
    try:
        content = json.loads(path.read_bytes())
        too_new = content["format_version"] > newest_version
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path}: damaged ({error!r}). Restore it from a copy.") from error
    if too_new:
        raise UserError(
            f"{path}: has format version {content['format_version']}, which is newer than this release's "
            f"{newest_version}. Upgrade Objectwise."
        )
    if missing := [key for key in keys if key not in content]:
        raise UserError(f"{path}: damaged (it lacks {', '.join(missing)}). Restore it from a copy.")
    return content
