"""Finds the manual's commands and Python examples."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/released/0.1.0"
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
COMMAND = re.compile(r"^(?:\$ )?((?:unstained|dask|python -c) .+)$", re.M)
PYTHON = re.compile(r"^(import|from) unstained|\bunstained\.[\w.]+\(", re.M)

NOT_RUN = {
    "SLURMCluster": "It needs a SLURM cluster.",
    "unstained demo": "It takes minutes. tests/install/test_offline.py runs it for Raman.",
    "unstained train --jobs 1": "It is part of a sentence about timing, and names no cohort.",
    "unstained train images/gastric-srs/": "It is a benchmark of some minutes, on the public data.",
}
"""The examples that hold these words, and why."""


class Example(NamedTuple):
    text: str
    is_python: bool = False

    @property
    def words(self):
        return shlex.split(self.text, comments=True)

    @property
    def runs(self):
        return not any(words in self.text for words in NOT_RUN)


def examples(name):
    """In the page's order: from fenced blocks, indented blocks and, for commands, from sentences too."""
    found = []
    for token in MarkdownIt().parse(PAGES[name].read_text(encoding="utf-8")):
        is_block = token.type in ("fence", "code_block")
        if is_block and (token.info in ("python", "py") or PYTHON.search(token.content)):
            found.append(Example(token.content, is_python=True))
        elif is_block:
            found += map(Example, COMMAND.findall(token.content.replace("\\\n", " ")))
        else:
            spans = (child.content for child in token.children or () if child.type == "code_inline")
            found += [Example(span) for span in spans if span.startswith("unstained ")]
    return found
