"""Debian's Chromium, headless, with a record of what its pages complain of."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, Page, expect, sync_playwright

from .waiting import PATIENCE_SECONDS

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium() -> Iterator[Browser]:
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "chromium is not on PATH; install it, or set CHROMIUM"
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


class Tab:
    """`complaints` has each console error, uncaught exception, alert, and request to another server."""

    def __init__(self, browser: Browser, server: str, **options: Any) -> None:
        options = {"viewport": {"width": 1440, "height": 900}} | options
        self.page: Page = browser.new_context(base_url=server, **options).new_page()
        self.page.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.complaints: list[str] = []
        note = self.complaints.append
        self.page.on("console", lambda it: it.type in ("error", "warning") and note(it.text))
        self.page.on("pageerror", lambda error: note(str(error)))
        self.page.on("dialog", lambda dialog: (note(f"an alert: {dialog.message}"), dialog.dismiss()))
        self.page.on("request", lambda it: it.url.startswith(server) or note(f"a request to {it.url}"))

    def __enter__(self) -> "Tab":
        return self

    def __exit__(self, *_: object) -> None:
        self.page.context.close()

    def overflows(self) -> bool:
        """Whether the page scrolls sideways."""
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")
