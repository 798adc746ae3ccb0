"""The manual is true of the tree: its snippets run, and what it names exists.

The course has further checks, in test_course.py. The commands that train or build are run by
test_cli.py, test_explain_page.py, pytorch/test_examples.py, distributed/test_starting.py and CI.
"""

import re
import shlex
import tomllib

import pytest
from course import LINK, ROOT, anchors_of, blocks_of, prose_of
from fresh_process import output_of

from ctensor.cli import main
from ctensor.cli._arguments import parse_command_line

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("docs/*/*.md"))]
FOLDERS = [ROOT, ROOT / "ctensor", ROOT / "ctensor/_backends/cuda"]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def texts_of(page, kind):
    return [block.text for block in blocks_of(page) if block.kind == kind]


def code_spans():
    """Each line of a shell block, and whatever is in backticks, on any page of the manual."""
    for page in MANUAL:
        yield from "".join(texts_of(page, "sh")).splitlines()
        yield from re.findall(r"`([^`]+)`", prose_of(page.read_text()).replace("\n", " "))


def found(pattern):
    matches = {match for span in code_spans() for match in re.findall(pattern, span)}
    assert matches
    return sorted(matches)


# distributed/test_starting.py runs that page, which needs MPI.
@each([page for page in MANUAL if texts_of(page, "python") and page.stem != "distributed"])
def test_snippets_run_in_order_and_print_what_is_shown(page, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("\n".join(texts_of(page, "python")))
    printed = without_places(output_of(script))
    for shown in texts_of(page, "text"):
        assert without_places(shown) in printed


def without_places(text):
    return re.sub(r"\S*train\.py:\d+", "", text)


@each(PAGES)
def test_links_lead_somewhere(page):
    for _, path, anchor in LINK.findall(re.sub(r"`[^`]*`", "code", prose_of(page.read_text()))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@pytest.mark.parametrize("command", found(r"(?<![\w./])ctensor ([a-z]+ (?!--help)[^#]+)"))
def test_command_lines_are_understood(command):
    arguments = shlex.split(command.replace("--device cuda", "--device cpu"))
    options, _ = parse_command_line(arguments)
    if options.command == "bench":
        main(["bench", "--list", *arguments[1:]])


def test_make_targets_exist():
    targets = re.findall(r"^([\w./-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(found(r"(?:^make |^(?=test-))([\w./-]+)")) <= set(targets)


def test_the_readme_lists_the_extras():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    section = (ROOT / "README.md").read_text().partition("## Extras")[2].partition("\n## ")[0]
    assert set(extras) - {"test"} <= set(re.findall(r"`(\w+)`", section))
    assert set(found(r"pip install .*\[(\w+)\]")) <= set(extras)


def test_named_files_exist():
    paths = found(r"(?<![\w./])((?:\w+/)+[\w*]+\.(?:py|pyx|sh|hpp|cpp))\b")
    assert not [path for path in paths if not any(list(x.glob(path)) for x in FOLDERS)]
