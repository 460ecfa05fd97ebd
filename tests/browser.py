"""Headless Chromium for tests: the system's own, which `services/chromium/run` finds or gets."""

import subprocess
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

from tests.servers import SERVICES

CHROMIUM = SERVICES / "chromium" / "run"


@contextmanager
def chromium():
    """Yield a Playwright browser."""
    # Apart from the launch, whose time-out an installation would outlast.
    found = subprocess.run([CHROMIUM, "--version"], capture_output=True, text=True, check=False)
    if found.returncode:
        raise RuntimeError(found.stderr)
    with sync_playwright() as playwright:
        options = {"executable_path": CHROMIUM, "args": ["--disable-gpu", "--disable-quic"]}
        with closing(playwright.chromium.launch(**options)) as browser:
            yield browser
