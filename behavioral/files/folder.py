"""Output folders that hold one run's files, beside whatever the user keeps there."""

import hashlib
import itertools
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from behavioral.errors import InputError
from behavioral.files.access import load_json, save_json
from behavioral.files.guard import PathLike, is_input

MANIFEST = ".spikesmith-files"
"""The SHA-256 of each file that the last run wrote. Any other file is the user's."""


@contextmanager
def output_folder(path: PathLike, group: str = "") -> Iterator[Path]:
    """Yield an empty folder. On success its files take the place of the last run's in `path`.

    A file is deleted or replaced only if it is byte for byte what that run wrote. A user's file
    that bears the name of a new one is renamed. Runs of different `group`s leave each other alone.
    """
    folder = Path(path)
    try:
        folder.resolve().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:
            yield Path(staging)
            _publish(Path(staging), folder, f"{MANIFEST}-{group}" if group else MANIFEST)
    except OSError as error:
        raise InputError(f"{folder}: cannot write: {error.strerror or error}") from error


def _publish(staging: Path, folder: Path, manifest: str) -> None:
    new = {file.name: _checksum(file) for file in staging.iterdir() if file.name != manifest}
    for name in new:
        if is_input(folder / name):
            raise InputError(f"writing {folder / name} would overwrite an input of this run")
    for file in _unchanged_files(folder, manifest):
        if not is_input(file):
            file.unlink()
    save_json(staging / manifest, new)
    (staging / manifest).replace(folder / manifest)
    for name in new:
        if (target := folder / name).exists() or target.is_symlink():
            _set_aside(target)
        (staging / name).replace(target)


def _unchanged_files(folder: Path, manifest: str) -> list[Path]:
    try:
        written = load_json(folder / manifest, dict)
    except InputError:
        return []
    listed = [file for file in folder.iterdir() if file.name in written and file.is_file()]
    return [f for f in listed if not f.is_symlink() and _checksum(f) == written[f.name]]


def _set_aside(file: Path) -> None:
    names = (file.with_stem(f"{file.stem}.kept-{number}") for number in itertools.count(1))
    kept = file.rename(next(name for name in names if not (name.exists() or name.is_symlink())))
    logging.getLogger("spikesmith").warning(
        "%s was not as the last run left it, so it is kept as %s", file, kept.name
    )


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
