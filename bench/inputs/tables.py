"""A table as people save it: any common separator, a title above the header, empty rows. Every cell stays text."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from bench.errors import InputError, did_you_mean
from bench.inputs.faults import Faults
from bench.inputs.spreadsheets import as_written
from bench.inputs.text import read_text

MAX_TABLE_BYTES = 128 * 2**20
MAX_COLUMNS = 20_000
HEADER_WITHIN_LINES = 50
SEPARATORS = "\t;,|"
EMPTY_CELLS = frozenset({"", "na", "nan", "n/a", "#n/a", "null", "none", "-"})
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_LABEL_TRACK_ROW = re.compile(r"(?!\d+\t\d+\t)[\d.,]+\t[\d.,]+\t")
"""Two times are no header, even before a label such as `stop` or `present`. Whole numbers may name classes."""
_UNCLEAR_COMMA = "is in a column where commas or points could mark either decimals or thousands"


def column_key(name: str) -> str:
    """`Begin Time (s)`, `begin_time` and `BeginTime` are one name."""
    return re.sub(r"[(\[](s|secs?|seconds)[)\]]|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Table:
    path: Path
    header: tuple[str, ...]
    """Empty when the table has none."""
    rows: list[list[str]]
    """Stripped cells; all rows have the same length, that of the header if there is one."""
    lines: list[int]
    """Each row's line in the file, from 1."""
    separator: str

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the header has."""
        keys = [column_key(name) for name in self.header]
        for name in names:
            if keys.count(key := column_key(name)) > 1:
                raise InputError(f"{self.path}: two columns are named '{name}'. Rename or remove one.")
            if key in keys:
                return keys.index(key)
        return None

    def require(self, *names: str) -> int:
        if (column := self.find(*names)) is None:
            raise InputError(f"{self.path}: no column '{names[0]}'. {did_you_mean(names[0], self.header)}")
        return column

    def texts(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def numbers(self, column: int, faults: list[str]) -> list[float | None]:
        """Finite numbers, with a decimal point or comma. An empty cell is None; a bad one is NaN, and a fault."""
        cells = self.texts(column)
        name = self.header[column] if self.header else f"column {column + 1}"
        with_comma = [cell for cell in cells if "," in cell]
        unclear = bool(with_comma) and (
            any("." in cell for cell in cells) or (self.separator == "," and all(map(_THOUSANDS.fullmatch, with_comma)))
        )
        values: list[float | None] = []
        for row, cell in enumerate(cells):
            try:
                value = float(cell if unclear else cell.replace(",", "."))
            except ValueError:
                value = math.nan
            if math.isfinite(value) and "_" not in cell:
                values.append(value)
            elif cell.lower() in EMPTY_CELLS:
                values.append(None)
            else:
                values.append(math.nan)
                cause = _UNCLEAR_COMMA if unclear and "," in cell else "is not a number"
                form = "seconds from the file's start" if ":" in cell else "a plain number"
                faults.append(f"{self.where(row)}: {name} '{cell}' {cause}. Write {form}, such as 1234.5.")
        return values


def read_table(path: Path, expect: Iterable[str], *, header_optional: bool = False) -> Table:
    """The header is the line near the top that has most of the `expect`ed column names; one of them is enough."""
    text = unicodedata.normalize("NFC", read_text(path, MAX_TABLE_BYTES))
    expected = list(expect)
    top = text.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES]
    if any(max(map(line.count, SEPARATORS)) >= MAX_COLUMNS for line in top):
        raise InputError(f"{path}: more than the limit of {MAX_COLUMNS:,} columns. Remove those that are not needed.")
    if found := _find_header(top, {column_key(name) for name in expected}):
        skipped, separator = found
    elif header_optional:
        skipped, separator = 0, next((mark for mark in SEPARATORS if any(mark in line for line in top)), "\t")
    else:
        cause = "has no header" if text.strip() else "is empty"
        raise InputError(f"{path}: the table {cause}. Its first row should name columns such as '{expected[0]}'.")

    records = _records(path, text.split("\n", skipped)[-1], separator, skipped)
    header = next(records)[1] if found else []
    rows, lines = [], []
    for line, cells in records:
        if cells != header:  # joined tables repeat it
            rows.append(cells)
            lines.append(line)
    table = Table(path, tuple(header), rows, lines, separator)
    _square(table)
    return table


def _find_header(top: list[str], expected: set[str]) -> tuple[int, str] | None:
    best, found = (0, 0), None
    for index, line in enumerate(top):
        if _LABEL_TRACK_ROW.match(line):
            continue
        for separator in SEPARATORS:
            if separator in line or separator == "\t":
                keys = set(map(column_key, line.split(separator))) - {""}
                fit = (len(keys & expected), len(keys))
                if fit[0] and fit > best:
                    best, found = fit, (index, separator)
    return found


def _records(path: Path, text: str, separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """The line and the cells of each row that is not empty."""
    # Raven and Audacity write a quotation mark in a note as it is, so with tabs it must not join cells or lines.
    tabs = separator == "\t"
    quoting: Final = csv.QUOTE_NONE if tabs else csv.QUOTE_MINIMAL
    reader = csv.reader(io.StringIO(text), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    unquote, escaped = tabs and '"' in text, "'" in text
    line = skipped + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if unquote:
                cells = [_unquoted(cell) for cell in cells]
            if escaped:
                cells = [as_written(cell) for cell in cells]
            if any(cells):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: cannot be split into cells ({error}). Check its quotation marks."
        ) from None


def _unquoted(cell: str) -> str:
    if cell.startswith('"') and cell.count('"') % 2:
        raise csv.Error(f"the quotation mark of {cell[:40]} does not close before the next tab or line")
    return cell[1:-1].replace('""', '"').strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _square(table: Table) -> None:
    """Fill up short rows. A row with more cells than the header has lost its alignment, and is refused."""
    width = len(table.header) or max(map(len, table.rows), default=0)
    if width * len(table.rows) > MAX_TABLE_BYTES:
        raise InputError(f"{table.path}: more than the limit of {MAX_TABLE_BYTES:,} cells. Remove unused columns.")
    faults = []
    for index, row in enumerate(table.rows):
        if len(row) != width:
            if any(row[width:]):
                faults.append(
                    f"{table.where(index)}: {len(row)} cells, but the header has {width}. "
                    f"Name every column, and put a cell that holds {table.separator!r} in quotation marks."
                )
            row[:] = row[:width] + [""] * (width - len(row))
    if faults:
        raise Faults(faults)
