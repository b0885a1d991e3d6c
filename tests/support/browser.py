"""The system's Chromium, kept off the network."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
DESKTOP = {"viewport": {"width": 1200, "height": 900}}
PHONE = {"viewport": {"width": 375, "height": 760}, "is_mobile": True, "has_touch": True}
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
]


@contextmanager
def chromium(home):
    path = next(filter(None, map(shutil.which, NAMES)), None)
    assert path, "this needs Chromium"
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "DBUS_SYSTEM_BUS_ADDRESS": "disabled:"}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=OFFLINE, env=env, chromium_sandbox=os.geteuid() != 0
        )
        yield browser
        browser.close()
