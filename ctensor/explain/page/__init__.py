"""The page that `ctensor explain` writes: one backward pass as data, and the files that show it."""

from __future__ import annotations

import json
import string
from importlib import resources

from ctensor.explain.page._walk import Pass, Walk

__all__: list[str] = []

_STYLES = ["page.css", "graph.css", "step.css"]
# They share one scope, and the last starts the page.
_SCRIPTS = [
    "elements.js", "values.js", "pass.js", "phrases.js", "rule.js", "step.js", "camera.js",
    "graph.js", "script.js", "timeline.js", "controls.js",
]  # fmt: skip


def page_of(caught: Pass, title: str) -> str | None:
    """Run the pass, and give the HTML that shows it, or None if it runs no node."""
    data = Walk(caught).data()
    if data is None:
        return None
    text = json.dumps(data | {"title": title}, separators=(",", ":"))
    return string.Template(_read("page.html")).substitute(
        styles="\n".join(map(_read, _STYLES)),
        scripts="\n".join(map(_read, _SCRIPTS)),
        # With no `<` left in it, the user's text cannot end the element that holds it.
        data=text.replace("<", "\\u003c"),
    )


def _read(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text("utf-8")
