"""The process that runs Apprise: an order comes on stdin, and a failure's cause goes to stdout."""

import html
import json
import logging
import re
import shutil
import subprocess
import sys

from vivad.model.fitting import Unit, fit, size
from vivad.notify.bots import Bot, bot_at, post

_APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
# Discord, Mattermost and Feishu act on these even in plain text. A zero-width space disarms them.
_MENTION = re.compile(r"@(?=everyone|here|all\b|channel\b)|<(?=at\b|@)")
_MARKUP = 16  # what Apprise puts around a title


def _disarmed(text: str) -> str:
    return _MENTION.sub("\\g<0>\u200b", text)


def _send(url: str, message: dict[str, str] | None, macos: bool) -> bool:
    if url == "desktop":
        return _on_desktop(message, macos)
    return _to_bot(bot, message) if (bot := bot_at(url)) else _through_apprise(url, message)


def _to_bot(bot: Bot, message: dict[str, str] | None) -> bool:
    if problem := message and post(bot, _disarmed(f"{message['title']}\n{message['body']}")):
        print(problem)
    return not problem


def _through_apprise(url: str, message: dict[str, str] | None) -> bool:
    import apprise

    service = apprise.Apprise.instantiate(url)
    if service is None or message is None:
        return service is not None
    body = _disarmed(message["body"])
    if service.body_maxlen > 0 and service.overflow_mode != apprise.OverflowMode.SPLIT:
        unit: Unit = "utf-8" if service.maxlen_in_bytes or service.service_name == "DingTalk" else "utf-16-le"
        body = fit(body, service.body_maxlen - size(message["title"], unit) - _MARKUP, unit)
        service.overflow_mode = apprise.OverflowMode.TRUNCATE  # escaping may lengthen it again
    return bool(apprise.Apprise(service).notify(body, message["title"], message["tone"], apprise.NotifyFormat.TEXT))


def _on_desktop(message: dict[str, str] | None, macos: bool) -> bool:
    """Apprise's own desktop targets need compiled extras or terminal-notifier, which few machines have."""
    title, body = (message["title"], message["body"].replace("\0", "")) if message else ("", "")
    if macos:
        argv = ["osascript", "-e", _APPLESCRIPT, "--", title, body]
    else:  # notify-send reads backslash escapes in the body, and the desktop reads markup
        argv = ["notify-send", "--app-name=Viva", "--", title, html.escape(body, quote=False).replace("\\", "\\\\")]
    if not shutil.which(argv[0]):
        print(f"{argv[0]} is not on the daemon's PATH; on Debian and Ubuntu it is in libnotify-bin")
        return False
    return message is None or not subprocess.run(argv, stderr=sys.stdout, timeout=30, check=False).returncode


if __name__ == "__main__":
    logging.basicConfig(stream=sys.stdout, level=logging.WARNING, format="%(message)s")
    sys.exit(0 if _send(**json.load(sys.stdin.buffer)) else 1)
