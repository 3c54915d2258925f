"""The manual's links lead somewhere, and none of its examples escapes the tests beside this one."""

import re
from pathlib import Path

import pytest

from tests.docs.manual import NOT_RUN, PAGES, examples


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    targets = re.findall(r"\]\((?!http)([^)#]+)", PAGES[name].read_text(encoding="utf-8"))
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_every_page_with_examples_is_followed_by_a_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    followed = set(re.findall(r'reader\.follow\("(.+?)"', tests))
    assert followed == {name for name in PAGES if any(example.runs for example in examples(name))}


@pytest.mark.parametrize("words", NOT_RUN)
def test_an_excuse_covers_one_example(words):
    assert len({one.text for name in PAGES for one in examples(name) if words in one.text}) == 1
