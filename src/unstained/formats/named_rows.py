"""A small sheet as rows of named cells, for inputs whose faults are reported all together."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from unstained.errors import InputError
from unstained.formats.sheet import cell_text, column_key, read_sheet

MOST_PROBLEMS_SHOWN = 30


@dataclass(frozen=True)
class NamedRows:
    path: Path
    headings: Mapping[str, str]
    """Each column's heading as it was written, by its key."""
    rows: Mapping[int, Mapping[str, str]]
    """Cells by their column's key, under the number that a spreadsheet shows for the row."""
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def checking(self, number: int) -> Iterator[None]:
        """Note an `InputError` about a row, and go on to the next."""
        try:
            yield
        except InputError as error:
            self.problems.append(f"row {number}: {error}")

    def refuse_if_faulty(self) -> None:
        if self.problems:
            shown, more = self.problems[:MOST_PROBLEMS_SHOWN], self.problems[MOST_PROBLEMS_SHOWN:]
            raise InputError.listing(
                f"{self.path} cannot be used:", shown + [f"and {len(more)} more"] * bool(more)
            )


def read_named_rows(
    path: Path, columns: Mapping[str, Collection[str]], required: Collection[str]
) -> NamedRows:
    """`columns` gives each key with its synonyms, which count only where the key itself is not a heading."""
    sheet = read_sheet(path, [name for key, others in columns.items() for name in (key, *others)])
    keys = [column_key(heading) for heading in sheet.header]
    for key, others in columns.items():
        if key not in keys and (synonym := next((other for other in others if other in keys), None)):
            keys = [key if one == synonym else one for one in keys]
    rows = {
        number: {key: cell_text(cell) for key, cell in zip(keys, cells, strict=False) if key}
        for number, cells in sheet.rows.items()
    }
    table = NamedRows(path, {key: name for key, name in zip(keys, sheet.header, strict=True) if key}, rows)
    table.problems.extend(f"there is no `{key}` column" for key in required if key not in keys)
    table.problems.extend(f"there are several `{key}` columns" for key in columns if keys.count(key) > 1)
    table.problems.extend(["there are no rows below the header"] * (not rows))
    table.refuse_if_faulty()
    for number, cells in sheet.rows.items():
        if any(cells[len(keys) :]):
            table.problems.append(
                f"row {number}: it has more cells than the header; quote text that holds the separator"
            )
        table.problems.extend(
            f"row {number}: the {key} is missing" for key in required if not rows[number][key]
        )
    table.refuse_if_faulty()
    return table


def plain_name(text: str) -> str:
    """A name without regard to case, spacing, hyphens or a last full stop, for matching it."""
    return " ".join(re.sub(r"[-_]|\.\s*$", " ", unicodedata.normalize("NFKC", text).casefold()).split())
