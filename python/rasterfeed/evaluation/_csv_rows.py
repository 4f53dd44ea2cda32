"""The layout of the competition's two CSV files, and the one place that parses them."""

from __future__ import annotations

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._checks import require_probabilities
from ._files import FilePath

ID_COLUMNS = ("timestamp", "track_id")

_ID = re.compile(r"([+-]?\d{1,20})(?:\.0*)?", re.ASCII)
# In coord_x149, the first digit is the mode and the rest is the step.
_STEP_COLUMN = re.compile(r"(?:avail_|coord_[xy]\d)(\d{1,5})", re.ASCII)
_VALUE_COLUMN = re.compile(r"(?:avail_|conf_|coord_[xy])\d+")
_FIVE_DECIMALS = re.compile(r"-?\d+\.\d{5}")
_UNDER_FIVE_DECIMALS = re.compile(r"-?\d+(?:\.\d{0,4})?")


@dataclass(frozen=True)
class Layout:
    """A row is the ids, then weights (a confidence a mode, or an availability a step), then coordinates."""

    contents: str
    writer: str
    modes: int
    has_confidences: bool

    def weight_columns(self, steps: int) -> list[str]:
        if self.has_confidences:
            return [f"conf_{mode}" for mode in range(self.modes)]
        return [f"avail_{step}" for step in range(steps)]

    def columns(self, steps: int) -> list[str]:
        coords = [f"coord_{axis}{mode}{step}" for mode in range(self.modes) for step in range(steps) for axis in "xy"]
        return [*ID_COLUMNS, *self.weight_columns(steps), *coords]


GROUND_TRUTH = Layout("ground truth", "write_gt_csv", modes=1, has_confidences=False)
PREDICTIONS = Layout("predictions", "write_pred_csv", modes=3, has_confidences=True)


class Row(NamedTuple):
    line: int
    timestamp: str
    track_id: str
    key: tuple[int, int]  # The two ids as numbers, so that 7 and 7.0 are one track.
    weights: NDArray[np.float64]
    coords: NDArray[np.float64]  # (modes, steps, 2)


def parse_id(name: str, text: str) -> int:
    match = _ID.fullmatch(text)
    if match is None:
        raise ValueError(
            f"{name} is {text[:40]!r}; give a whole number with all its digits "
            "(keep ids as int64: floats and spreadsheets round timestamps)"
        )
    return int(match[1])


def read_rows(path: FilePath, layout: Layout) -> Iterator[Row]:
    """Yields checked rows, or raises a ValueError that names the file and the line."""
    header = None
    has_rows = False
    # A byte that is not UTF-8 is kept as U+FFFD, so that the error can name its line and column.
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
        for line, text in enumerate(file, start=1):
            try:
                if "\0" in text:
                    raise ValueError("this is not UTF-8 text; unpack the file, or save it as UTF-8 CSV")
                # No field holds a line break, so a stray quote must not swallow the lines after it.
                fields = next(csv.reader([text], skipinitialspace=True))
                if not any(field.strip() for field in fields):
                    continue
                if header is None:
                    header = _Header(fields, layout)
                    continue
                row = header.parse(line, fields, is_terminated=text.endswith(("\n", "\r")))
            except csv.Error as error:
                raise ValueError(f"{path}, line {line}: {error}; pass a comma-separated text file") from None
            except ValueError as error:
                raise ValueError(f"{path}, line {line}: {error}") from None
            has_rows = True
            yield row
    if not has_rows:
        fault = "is empty" if header is None else "has a header but no rows"
        raise ValueError(f"{path} {fault}; write it again with {layout.writer}")


class _Header:
    """Finds columns by name, so their order is free and others, such as pandas' index, are passed over."""

    def __init__(self, fields: list[str], layout: Layout) -> None:
        self._names = [field.strip().lower() for field in fields]
        self._layout = layout
        self._steps = 1 + max((int(m[1]) for m in map(_STEP_COLUMN.fullmatch, self._names) if m), default=0)
        expected = layout.columns(self._steps)
        self._require(expected)
        place = {name: index for index, name in enumerate(self._names)}
        self._id_places = [place[name] for name in ID_COLUMNS]
        self._value_places = [place[name] for name in expected[len(ID_COLUMNS) :]]
        self._weight_count = len(layout.weight_columns(self._steps))

    def _require(self, expected: list[str]) -> None:
        layout, counts = self._layout, Counter(self._names)
        rewrite = f"write the file with {layout.writer}"
        if not any(name in counts for name in expected):
            raise ValueError(
                f"{','.join(self._names)[:40]!r} is not the header; "
                f"the file must be comma-separated UTF-8 text that starts with {','.join(expected[:3])}"
            )
        other = GROUND_TRUTH if layout is PREDICTIONS else PREDICTIONS
        if other.weight_columns(1)[0] in counts and layout.weight_columns(1)[0] not in counts:
            raise ValueError(f"the columns are those of {other.contents}; pass the file of {layout.contents} here")
        missing = [name for name in expected if name not in counts]
        if missing:
            more = f", with {len(missing) - 1} more" if len(missing) > 1 else ""
            raise ValueError(f"column {missing[0]} is missing{more}; add what is missing, or {rewrite}")
        known = set(expected)
        for name, count in counts.items():
            if name in known and count > 1:
                raise ValueError(f"column {name} appears {count} times; keep one")
            if name not in known and _VALUE_COLUMN.fullmatch(name):
                raise ValueError(f"column {name} has no place in a file of {layout.contents}; {rewrite}")

    def parse(self, line: int, fields: list[str], is_terminated: bool) -> Row:
        if len(fields) != len(self._names):
            cause = "is cut short" if len(fields) < len(self._names) else "has a stray comma"
            raise ValueError(
                f"the row {cause}: it has {len(fields)} fields and the header has {len(self._names)}; "
                f"mend it, or write the file again with {self._layout.writer}"
            )
        if not is_terminated and self._ends_inside_a_number(fields):
            raise ValueError(
                f"the file is cut short inside {self._names[-1]} ({fields[-1]!r}); "
                "copy or write it again, or end the line with a line break if that value is whole"
            )
        timestamp, track_id = (fields[place].strip() for place in self._id_places)
        key = (parse_id("timestamp", timestamp), parse_id("track_id", track_id))
        values = self._numbers(fields)
        weights, coords = values[: self._weight_count], values[self._weight_count :]
        if self._layout.has_confidences:
            require_probabilities("conf_0 to conf_2", weights)
        return Row(line, timestamp, track_id, key, weights, coords.reshape(self._layout.modes, self._steps, 2))

    def _ends_inside_a_number(self, fields: list[str]) -> bool:
        """Detects truncation by a short last coordinate. A missing line break is no proof: editors drop it too."""
        *others, last = self._value_places[self._weight_count :]
        return (
            last == len(fields) - 1
            and _UNDER_FIVE_DECIMALS.fullmatch(fields[last]) is not None
            and all(_FIVE_DECIMALS.fullmatch(fields[place]) for place in others)
        )

    def _numbers(self, fields: list[str]) -> NDArray[Any]:
        values = np.array([_float_or_nan(fields[place]) for place in self._value_places])
        finite = np.isfinite(values)
        if not finite.all():
            place = self._value_places[finite.argmin()]
            raise ValueError(f"{self._names[place]} is {fields[place][:40]!r}; give a finite number, written like -1.5")
        return values


def _float_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
