"""Reading the chapters of docs/internals, and running their code.

A `python` block runs, and the `text` block after it is what it prints. An `excerpt` quotes the source
file that was linked last, with `...` for lines left out, and a `diff` adds to that file.

As a script, in a copy of the tree, this does what the chapter on adding an op tells its reader to do.
"""

import contextlib
import io
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "docs/internals"
ADDING_AN_OP = FOLDER / "08-adding-an-op.md"

BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\[([^\[\]]+)\]\((?!https:)([^)#]*)#?([^)]*)\)")
WIDTH = 100


class Block(NamedTuple):
    kind: str
    text: str
    file: Path | None


def prose_of(text):
    return BLOCK.sub("", text)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def blocks_of(page):
    text = page.read_text()
    for block in BLOCK.finditer(text):
        links = LINK.findall(prose_of(text[: block.start()]))
        files = [page.parent / path for _, path, _ in links if not path.endswith(".md")]
        yield Block(block[1], block[2], files[-1] if files else None)


def printed_by(code, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, namespace)
    return "".join(f"{textwrap.fill(line, WIDTH)}\n" for line in output.getvalue().splitlines())


def check_outputs(page):
    namespace, printed = {"__name__": "chapter"}, ""
    for block in blocks_of(page):
        shown = block.text if block.kind == "text" else ""
        assert printed == shown, f"{page.name} shows\n{shown}\nbut its code prints\n{printed}"
        printed = printed_by(block.text, namespace) if block.kind == "python" else ""
    assert not printed, f"{page.name} does not show\n{printed}"


def add_the_ops():
    """Edit the files, do what `make stubs` does, and run the chapter and the tests that the ops touch."""
    names = []
    for block in blocks_of(ADDING_AN_OP):
        if block.kind == "diff":
            added = re.findall(r"^\+(.*\n)", block.text, re.MULTILINE)
            block.file.write_text("".join([block.file.read_text(), *added]))
            names += re.findall(r'^\+entry\("(\w+)"', block.text, re.MULTILINE)

    # Only now that their files have been edited.
    from op_samples import ENTRIES

    import ctensor

    assert Path(ctensor.__file__).is_relative_to(ROOT)
    recipe = re.search(r"^stubs:.*\n(\t.*\n)+", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for tool in re.findall(r"tools/\w+\.py", recipe[0]):
        subprocess.run([sys.executable, tool], check=True)
    check_outputs(ADDING_AN_OP)

    # Collecting the tests of every other row would take most of the time.
    ENTRIES[:] = [entry for entry in ENTRIES if entry.name in names]
    files = ["ops", "compiled_ops", "trace", "trace_files", "graph_operators", "project"]
    chosen = " or ".join([*names, "current", "kind"])
    return pytest.main([*(f"tests/test_{name}.py" for name in files), "-v", "-k", chosen])


if __name__ == "__main__":
    assert not (ROOT / ".git").exists(), "this edits the tree: run tests/test_course.py instead"
    sys.exit(add_the_ops())
