"""The course in docs/internals says what is true of the source: see course.py for its blocks."""

import functools
import os
import re
import shutil
import subprocess
import sys

import pytest
from course import ADDING_AN_OP, FOLDER, LINK, ROOT, blocks_of, check_outputs, prose_of

import ctensor as ct

INDEX = FOLDER / "README.md"
CHAPTERS = sorted(set(FOLDER.glob("*.md")) - {INDEX})


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def defines(source, name):
    """Whether a line defines it, in Python, Cython or C++. `Class.member` must lie in its class."""
    owner, _, member = name.rpartition(".")
    if owner:
        body = re.search(
            rf"^(?:\w+ )*(?:class|struct) {owner}\b.*\n((?:\s.*\n|\n|#.*\n)*)", source, re.M
        )
        return body is not None and defines(body[1], member)
    keyword = rf"\b(def|class|struct|enum) {name}\b"
    cython = rf"\bcp?def [\w*\[\] ]+ {name}\("
    c_function = rf"^\s*(?!return)(\w+ )?{name}\((const )?\w+[\w<>.()&*]* \w.*\{{$"
    return bool(re.search(rf"{keyword}|{cython}|{c_function}|^{name} = ", source, re.M))


@functools.cache
def words_of_the_source():
    files = [*(ROOT / "ctensor").rglob("*"), *(ROOT / "cuda").iterdir()]
    suffixes = (".py", ".pyx", ".pxd", ".cu", ".cuh")
    return {
        word for x in files if x.suffix in suffixes for word in re.findall(r"\w+", x.read_text())
    }


def test_a_mention_is_no_definition():
    source = (
        "cdef class Op:\n    cdef object run(self):\n        record(self)\nclass View:\n    pass\n"
    )
    assert defines(source, "Op.run")
    assert not any(defines(source, name) for name in ("record", "View.run", "Op.ru", "Step.run"))


def test_the_index_lists_the_chapters_and_each_leads_to_the_next():
    listed = [FOLDER / path for _, path, _ in LINK.findall(INDEX.read_text()) if "/" not in path]
    assert listed == CHAPTERS
    for page, following in zip(CHAPTERS, [*CHAPTERS[1:], INDEX], strict=True):
        text = page.read_text()
        assert LINK.findall(text)[-1][1] == following.name
        assert "```python\n" in text.partition("## Exercise")[2].partition("<details>")[2]


@each([page for page in CHAPTERS if page != ADDING_AN_OP])
def test_the_code_prints_what_is_shown(page):
    check_outputs(page)


@each([INDEX, *CHAPTERS])
def test_links_lead_to_what_they_name(page):
    for label, path, _ in LINK.findall(prose_of(page.read_text())):
        if label.startswith("`"):
            source = (FOLDER / path).read_text()
            assert defines(source, label.strip("`")), f"{path} does not define {label}"


@each(CHAPTERS)
def test_other_names_are_in_the_source_or_the_chapters_code(page):
    names = re.findall(r"`([A-Za-z_][\w.]*)(?:\(\))?`", LINK.sub("", prose_of(page.read_text())))
    own = re.findall(r"\w+", "".join(block.text for x in CHAPTERS for block in blocks_of(x)))
    words = {word for name in names for word in name.split(".") if word}
    unknown = words - words_of_the_source() - set(own)
    assert not unknown


@each(CHAPTERS)
def test_excerpts_are_in_their_files(page):
    for block in blocks_of(page):
        if block.kind.endswith(" excerpt"):
            lines = [line.strip() for line in block.text.splitlines()]
            pattern = "".join(r"(.*\n)+?" if x == "..." else rf" *{re.escape(x)}\n" for x in lines)
            assert re.search(f"^{pattern}", block.file.read_text(), re.M), block.text
        else:
            assert block.kind in ("python", "text", "diff", "sh")


@pytest.mark.skipif(hasattr(ct, "cbrt"), reason="the chapter has been followed in this tree")
def test_adding_an_op_takes_one_source_file_and_one_file_of_rows(tmp_path):
    def copy(source, target):
        return (
            os.symlink(source, target) if source.endswith(".so") else shutil.copy2(source, target)
        )

    edited = {block.file.resolve() for block in blocks_of(ADDING_AN_OP) if block.kind == "diff"}
    assert sorted(file.parent.name for file in edited) == ["op_samples", "ops"]
    half_written = shutil.ignore_patterns("*.pyc.*")  # by another process of this run
    for folder in "ctensor", "docs", "tests", "tools":
        shutil.copytree(ROOT / folder, tmp_path / folder, True, half_written, copy)
    for file in "Makefile", "pyproject.toml":
        shutil.copy(ROOT / file, tmp_path)
    run = subprocess.run(
        [sys.executable, tmp_path / "tests/course.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": ""},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    for test in "test_gradients_of_gradients", "test_tangents", "test_a_replay_equals_eager":
        assert f"{test}[cbrt] PASSED" in run.stdout
