"""Waymo's submission file: a MotionChallengeSubmission, bare or as shards in a .tar.gz."""

from __future__ import annotations

import difflib
import gzip
import io
import os
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ._files import FilePath, has_suffix, replacing

# The layout of TrackForecast in native/waymo_submission.cpp.
TRACK = np.dtype(
    [
        ("scenario", "i4"),
        ("object_id", "i4"),
        ("modes", "i4"),
        ("total", "f4"),
        ("confidences", "f4", 6),
        ("points", "f4", (6, 2, 16)),
    ]
)

ARCHIVE_SUFFIXES = (".tar.gz", ".tgz")
MESSAGE_SUFFIX = ".binproto"

_MOST_BYTES = 1 << 30  # A whole split with six modes takes about 170 MB.
_MOST_MEMBERS = 100_000
_DETAILS = [name for name in dir(_native.WaymoMethod) if not name.startswith("_")]
_DETAILS_FOR_THE_SERVER = ("account_name", "unique_method_name", "num_model_parameters")


class Submission(NamedTuple):
    joint: bool
    scenario_ids: list[str]
    tracks: NDArray[Any]


def read(path: FilePath) -> Submission:
    kinds, scenario_ids, parts = set(), list[str](), []
    try:
        for place, content in _messages_in(path):
            try:
                shard = _native.read_waymo_submission(content)
            except ValueError as error:
                raise ValueError(f"{place}{error}") from None
            del content
            tracks = shard.tracks.view(TRACK)
            tracks["scenario"] += len(scenario_ids)
            scenario_ids += shard.scenario_ids
            if len(tracks) > 0:
                kinds.add(shard.joint)
                parts.append(tracks)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"the archive is cut short or damaged ({error}); pack or copy it again") from None
    if not parts:
        raise ValueError("it holds no predictions; give a binary MotionChallengeSubmission, or a .tar.gz of them")
    if len(kinds) > 1:
        raise ValueError("it has shards of both the motion and the interaction task; pack each task by itself")
    return Submission(kinds.pop(), scenario_ids, parts[0] if len(parts) == 1 else np.concatenate(parts))


def _messages_in(path: FilePath) -> Iterator[tuple[str, bytes]]:
    """Yields a prefix for errors, and the bytes, of each message. An archive is never unpacked to the disk."""
    if not tarfile.is_tarfile(path):
        with open(path, "rb") as file:
            size = _size_of(file)
            yield "", file.read(size)
        return
    with tarfile.open(path) as archive:
        size = _size_of(archive.fileobj)
        for number, member in enumerate(archive):
            if number == _MOST_MEMBERS or member.issparse():
                raise ValueError(f"the archive must have at most {_MOST_MEMBERS} files, and no sparse one")
            if member.offset_data + member.size > size:
                raise EOFError(f"it ends within {member.name!r}")
            # macOS adds hidden files of its own to an archive.
            if member.isfile() and not os.path.basename(member.name).startswith("."):
                shard = archive.extractfile(member)
                yield f"{member.name!r}: ", shard.read() if shard else b""


def _size_of(file: Any) -> int:
    """Reads to the end and rewinds. That also makes gzip compare its checksum, which tarfile alone would not reach."""
    while file.read(1 << 20):
        if file.tell() > _MOST_BYTES:
            raise ValueError(f"it holds over {_MOST_BYTES} bytes, which is too much for a submission; check the path")
    size: int = file.tell()
    file.seek(0)
    return size


def write(path: FilePath, submission: Submission, about: Mapping[str, Any]) -> None:
    method, is_archive = method_of(about), has_suffix(path, *ARCHIVE_SUFFIXES)
    if is_archive and (absent := [name for name in _DETAILS_FOR_THE_SERVER if not getattr(method, name).strip()]):
        raise ValueError(f"Waymo's server would reject it without {', '.join(absent)}; give write() a value for each")
    tracks = submission.tracks.view(np.uint8)
    content = _native.write_waymo_submission(submission.scenario_ids, tracks, submission.joint, method)
    with replacing(path) as file:
        if not is_archive:
            file.write(content)
            return
        member = tarfile.TarInfo("submission.binproto")
        member.size = len(content)
        # The same predictions give the same bytes. Floats hardly compress, so the fastest level is used.
        with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
            archive.addfile(member, io.BytesIO(content))


def method_of(about: Mapping[str, Any]) -> _native.WaymoMethod:
    method = _native.WaymoMethod()
    for name, value in about.items():
        if name not in _DETAILS:
            choices = difflib.get_close_matches(name, _DETAILS, 1) or _DETAILS
            raise TypeError(f"Waymo's submission has no field {name}; give {', '.join(choices)}")
        kind = type(getattr(method, name))
        if name == "num_model_parameters":
            value = _with_multiplier(value)
        elif kind is list and isinstance(value, str):
            value = [value]
        try:
            setattr(method, name, value)
        except TypeError:
            wanted = {bool: "True or False", list: "a list of strings"}.get(kind, "a string")
            raise TypeError(f"{name} is {value!r}; give {wanted}") from None
    return method


def _with_multiplier(count: Any) -> str:
    if isinstance(count, (int, np.integer)) and count >= 0:
        return f"{max(round(count / 1e3), 1)}K" if count < 1e7 else f"{round(count / 1e6)}M"
    if not isinstance(count, str) or not re.fullmatch(r"[0-9]+[KMBT]", count):
        raise ValueError(f'num_model_parameters is {count!r}; give the count, or a whole number of K, M or B: "200K"')
    return count
