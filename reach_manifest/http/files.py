"""The caller's `files` folder: the only place where an upload is read or an answer saved."""

import mimetypes
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, Self

from reach_manifest.core import schema as schemas
from reach_manifest.core.config import Settings
from reach_manifest.core.media import BYTES
from reach_manifest.core.result import Failure
from reach_manifest.core.tool import Schema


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


def with_files(value: Any, schema: Any, shared: Mapping[str, Schema], settings: Settings) -> Any:
    """The value, with each name that stands for a `format: binary` replaced by its file."""
    if not isinstance(schema, dict) or isinstance(value, File):
        return value
    schema = schemas.resolve(schema, shared)
    if isinstance(value, str) and schema.get("format") == "binary":
        return _read(value, settings)
    if isinstance(value, list) and "items" in schema:
        value = [with_files(item, schema["items"], shared, settings) for item in value]
    elif isinstance(value, dict) and (fields := schema.get("properties")):
        value = {k: with_files(v, fields.get(k), shared, settings) for k, v in value.items()}
    options = [
        o for key in ("anyOf", "oneOf") for o in schema.get(key, ()) if o != {"type": "null"}
    ]
    # Among real alternatives, text may be just text, and is never taken for a file's name.
    for branch in schema.get("allOf", []) + (options if len(options) == 1 else []):
        if not (isinstance(branch, dict) and "$ref" in branch and isinstance(value, str | int)):
            value = with_files(value, branch, shared, settings)
    return value


def _read(name: str, settings: Settings) -> File:
    if settings.files is None:
        hint = "Tell the user that uploads need a `files` folder."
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
        break
    return name
