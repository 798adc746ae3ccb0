"""The Python snippets of each page run, in order, in one namespace."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# The architecture page quotes the source, and is not a program.
PAGES = [
    "README.md",
    "docs/compile.md",
    *(f"docs/{x}.md" for x in ("tensors", "autograd", "sparse", "files", "explain", "jit", "cuda")),
]


@pytest.mark.parametrize("page", PAGES)
def test_snippets_run(page):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert snippets
    exec(compile("\n".join(snippets), page, "exec"), {"__name__": "snippets"})
