"""The page of `ctensor explain`, used as a reader would use it."""

import re

import pytest
from explained_pages import HOSTILE, backward_of, data_of, write_page
from explained_programs import PROGRAMS, scalar_expression, small_transformer
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import WebDriverWait

import ctensor as ct
from ctensor import nn
from ctensor.explain.page import _walk


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    return {x: write_page(backward_of(x), folder / f"{x.__name__}.html") for x in PROGRAMS}


def position(browser):
    return browser.one("#position").text


def box(browser, selector):
    script = "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()"
    return browser.execute_script(script, selector)


def is_within(inner, outer):
    sides = [("left", "right"), ("top", "bottom")]
    return all(
        outer[low] - 1 <= inner[low] and inner[high] <= outer[high] + 1 for low, high in sides
    )


@pytest.mark.parametrize("program", PROGRAMS)
def test_keys_go_through_every_step_and_buttons_come_back(program, pages, browser):
    names = [node["name"] for node in data_of(pages[program])["nodes"]]
    browser.open(pages[program])
    assert browser.texts("#position, .node.done") == ["Start"]
    for number, name in enumerate(names, 1):
        browser.press(Keys.RIGHT)
        assert browser.texts("h1, #position") == [name, f"Step {number} of {len(names)}"]
    browser.press(Keys.RIGHT, Keys.RIGHT)
    assert browser.texts("#position, #queued, #held strong") == ["empty", "End", "0 bytes"]
    assert len(browser.texts(".node.done")) == len(names)
    for button, expected in [("back", len(names)), ("back", len(names) - 1), ("next", len(names))]:
        browser.one(f"#{button}").click()
        assert position(browser) == f"Step {expected} of {len(names)}"
    browser.one("#first").click()
    assert browser.texts("#position, .node.done") == ["Start"]


def test_a_step_shows_the_line_the_sum_the_formula_the_queue_and_what_is_freed(pages, browser):
    browser.open(pages[scalar_expression], "#step=1")
    assert browser.one(".line.current").text.strip() == "loss = y * y"
    assert browser.texts(".rule .formula")[:3] == ["= grad * other", "= 1 * 0.4621", "= 0.4621"]
    assert browser.texts(".edge.flowing text") == ["0.4621", "0.4621"]
    assert browser.texts("#queued, #held strong") == ["TanhBackward0", "24 bytes"]
    browser.press(Keys.RIGHT)
    assert browser.texts(".formula")[0] == "grad = 0.4621 + 0.4621 = 0.9242"
    assert "holds 8 bytes less" in browser.one("#step").text
    assert browser.texts("#held strong") == ["16 bytes"]


def test_the_other_ways_to_reach_a_step(pages, browser):
    browser.open(pages[scalar_expression], "#step=999")
    assert position(browser) == "End"
    browser.find_elements("css selector", ".node")[2].click()
    assert position(browser) == "Step 3 of 7"
    WebDriverWait(browser, 10, 0.05).until(lambda _: browser.current_url.endswith("#step=3"))
    browser.one("#step .link").click()
    assert position(browser) == "Step 2 of 7"
    browser.find_elements("css selector", ".line.records")[-1].click()
    assert position(browser) == "Step 1 of 7"
    browser.one("#scrubber").click()
    assert position(browser) == "Step 4 of 7"
    browser.press(Keys.LEFT)
    assert position(browser) == "Step 3 of 7"
    browser.press(Keys.END, Keys.LEFT, Keys.LEFT, Keys.SPACE)
    WebDriverWait(browser, 10, 0.05).until(lambda _: position(browser) == "End")
    assert browser.one("#play").text == "Play"


@pytest.mark.parametrize("width", [1280, 900, 360])
def test_a_transformer_is_followed_at_any_width(width, pages, browser):
    browser.open(pages[small_transformer], "#step=10", width)
    for keys in ([], [Keys.END, Keys.LEFT], [Keys.HOME, Keys.RIGHT]):
        browser.press(*keys)
        node = box(browser, ".node.current")
        assert is_within(node, box(browser, "#graph")) and node["height"] > 30
    screen = {"left": 0, "top": 0, "right": width, "bottom": 760}
    for part in ("#graph", "#queue", "#script", "#step", "#play", "#scrubber", "#held"):
        assert is_within(box(browser, part), screen) and box(browser, part)["width"] > 50


def test_a_transformer_pans_zooms_and_folds(pages, browser):
    browser.open(pages[small_transformer], "#step=10")
    assert browser.texts("#modules .current") == ["blocks.1", "mlp.2"]
    before = box(browser, ".node.current")
    ActionChains(browser, 0).drag_and_drop_by_offset(browser.one("#drawing"), 30, 40).perform()
    assert box(browser, ".node.current")["top"] == pytest.approx(before["top"] + 40, abs=1)
    assert position(browser).startswith("Step 10 ")
    browser.press("+")
    assert box(browser, ".node.current")["width"] > 1.2 * before["width"]
    browser.press("f")
    assert is_within(box(browser, ".fold.current"), box(browser, "#graph"))
    browser.find_element("xpath", "//*[@class='fold'][.='blocks.0']").click()
    assert browser.texts("#modules .current") == ["blocks.0"]
    assert not browser.one(".fold").is_displayed()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_colour_schemes_are_readable(scheme, pages, browser):
    def luminance(selector, property):
        colour = browser.one(selector).value_of_css_property(property)
        parts = [(int(x) / 255) ** 2.2 for x in re.findall(r"\d+", colour)]
        return 0.2126 * parts[0] + 0.7152 * parts[1] + 0.0722 * parts[2] + 0.05

    browser.open(pages[scalar_expression], "#step=1", scheme=scheme)
    assert (luminance("body", "background-color") > 0.5) == (scheme == "light")
    for ink, paper in [
        (("h1", "color"), ("body", "background-color")),
        ((".aside", "color"), ("body", "background-color")),
        ((".value.gradient", "color"), (".value.gradient", "background-color")),
        ((".value.saved", "color"), (".value.saved", "background-color")),
        ((".node.current text", "fill"), (".node.current rect", "fill")),
    ]:
        darker, lighter = sorted([luminance(*ink), luminance(*paper)])
        assert lighter / darker > 4.5


def test_hostile_names_stay_text(browser, tmp_path):
    methods = {"forward": lambda ctx, x: x.clone(), "backward": lambda ctx, grad: grad}
    function = type(
        HOSTILE, (ct.autograd.Function,), {k: staticmethod(v) for k, v in methods.items()}
    )
    model = nn.Sequential()
    model.add_module(HOSTILE, nn.Linear(1, 1))
    script = tmp_path / "<img src=x>.py"
    script.write_text(f"function.apply(model(x)).backward()  # {HOSTILE}!\n", "utf-8")
    variables = {"function": function, "model": model, "x": ct.ones(1)}
    code = compile(script.read_bytes(), str(script), "exec")
    browser.open(write_page(lambda: exec(code, variables), tmp_path / "page.html", HOSTILE))
    seen = set()
    while position(browser) != "End":
        browser.press(Keys.RIGHT)
        assert not browser.texts("img") and len(browser.texts("script")) == 2
        seen.update(browser.texts("title, h1, code, .comment, .group text, #file-name"))
    texts = ["{}Backward", "{}.weight", "{}", "# {}!", "{}: the backward pass"]
    assert {text.format(HOSTILE) for text in texts} | {script.name} <= seen


def test_the_first_nan_and_a_cut_are_pointed_out(browser, tmp_path, monkeypatch):
    def run():
        ct.linspace(-1, 1, 41, requires_grad=True).clone().sqrt().sum().backward()

    monkeypatch.setattr(_walk, "MOST_STEPS", 3)
    browser.open(write_page(run, tmp_path / "page.html"))
    assert "4 nodes. Only the first 3 steps" in browser.one(".warning").text
    browser.one(".warning .link").click()
    assert browser.texts("h1") == ["SqrtBackward0"] and browser.texts(".edge.not-finite.flowing")
    assert browser.texts(".rule small.not-finite") == ["20 NaN, 1 inf"]
