"""The caller's `files` folder: the only place where an upload is read or an answer saved."""

import mimetypes
import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Self

from reach_manifest.core.config import Settings
from reach_manifest.core.media import BYTES
from reach_manifest.core.result import Failure


class File(str):
    """An upload. Where it cannot travel as a part of its own, it is its content in base64."""

    name: str
    content: bytes
    content_type: str

    def __new__(cls, name: str, content: bytes) -> Self:
        from base64 import b64encode

        self = super().__new__(cls, b64encode(content).decode())
        self.name, self.content = name, content
        self.content_type = mimetypes.guess_type(name)[0] or BYTES
        return self


def read_upload(name: str, settings: Settings) -> File:
    """The file that a `format: binary` argument names."""
    if settings.files is None:
        hint = "Tell the user that uploads need a `files` folder (--files on the command line)."
        raise Failure("denied", "No folder of files was given, so none can be sent.", hint)
    limit, folder = settings.limits.file_bytes, settings.files.resolve()
    try:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder):
            message = f"{name!r} is outside the folder of files."
            raise Failure("denied", message, "Name a file in it.")
        if not path.is_file():
            raise Failure("invalid_arguments", f"The folder of files has no file {name!r}.")
        if path.stat().st_size > limit:
            message = f"{name!r} is larger than {limit:,} bytes."
            raise Failure("too_large", message, "Tell the user.")
        return File(path.name, path.read_bytes())
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or "not a usable name"
        raise Failure("invalid_arguments", f"Cannot read {name[:200]!r}: {cause}.") from error


def save(folder: Path, suggested: str, kind: str, content: bytes) -> str:
    """Write under a new, harmless name, and give that name. Nothing is ever overwritten."""
    wanted = Path(re.sub(r"[^\w.-]+", "_", suggested)[-80:].lstrip(".-_") or "download")
    suffix = wanted.suffix or mimetypes.guess_extension(kind) or ".bin"
    folder.mkdir(parents=True, exist_ok=True)
    for attempt in count(1):
        name = f"{wanted.stem}{'' if attempt == 1 else f'-{attempt}'}{suffix}"
        try:
            with (folder / name).open("xb") as file:
                file.write(content)
        except FileExistsError:
            continue
        except BaseException:
            with suppress(OSError):
                (folder / name).unlink()
            raise
        break
    return name
