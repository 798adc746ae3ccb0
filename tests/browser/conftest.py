"""One headless Chromium for all the tests. If it is missing they fail: `make test-browser` gets it."""

import json
import os
import shutil

import pytest
from selenium import webdriver

QUIET = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update",
]  # fmt: skip


class Browser(webdriver.Chrome):
    def open(self, path, fragment="", width=1280, scheme="light"):
        screen = {"width": width, "height": 760, "deviceScaleFactor": 1, "mobile": False}
        preferences = {"prefers-color-scheme": scheme, "prefers-reduced-motion": "reduce"}
        features = [{"name": name, "value": value} for name, value in preferences.items()]
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.get("about:blank")
        self.opened.add(path.as_uri())
        self.get(path.as_uri() + fragment)

    def one(self, selector):
        return self.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((x) => x.textContent)"
        return self.execute_script(script, selector)

    def press(self, *keys):
        webdriver.ActionChains(self).send_keys(*keys).perform()

    def requests(self):
        events = [json.loads(entry["message"])["message"] for entry in self.get_log("performance")]
        sent = [x["params"] for x in events if x["method"] == "Network.requestWillBeSent"]
        return {x["request"]["url"] for x in sent if x["documentURL"].startswith("file:")}


@pytest.fixture(scope="session")
def chromium():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert binary and driver, "chromium and chromedriver must be on PATH"
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # Chromium does not start as root with its sandbox on.
    for flag in QUIET + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with Browser(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the page must log nothing and ask for nothing but itself."""
    chromium.opened = set()
    yield chromium
    messages, requests = chromium.get_log("browser"), chromium.requests()
    assert not messages
    assert requests - {"data:,"} == chromium.opened
