"""The targets of notifications. A URL goes in, and never comes out again."""

from typing import Annotated

from msgspec import Meta, Struct

from vivad.model.options import Arguments, about
from vivad.protocol.command import Command, cli

_NAME = cli(positional=True, complete="notify.list:name")
_URL = about("An Apprise URL, or `desktop`. `-` reads it from stdin, and so keeps it out of your shell's history.")


class NewTarget(Arguments):
    url: Annotated[str, Meta(max_length=4096), _URL, cli(positional=True, stdin=True)]
    name: Annotated[str | None, about("Default: the URL's scheme.")] = None


class OneTarget(Arguments):
    name: Annotated[str, _NAME]


class AnyTarget(Arguments):
    name: Annotated[str | None, _NAME] = None


class TargetView(Struct):
    id: str
    name: str
    service: str
    unsent: int
    problem: str | None


class Trial(Struct):
    name: str
    sent: bool
    problem: str | None


ADD = Command(
    "notify.add",
    NewTarget,
    TargetView,
    "Add a target, or give the one of that name a new URL.",
    tool=False,
    details="""
    A target gets all that `status` lists under "Needs you". Task titles and agents' words leave the machine, redacted
    and with mentions disarmed. URLs are kept only in notify-targets.json in Viva's home, which no run or export sees.

    \b
    - This desktop: `desktop`, by notify-send or osascript
    - Slack: `https://hooks.slack.com/services/A/B/C`
    - Telegram: `tgram://BOT_TOKEN/CHAT_ID`
    - Feishu, Lark: the bot's webhook, `…/open-apis/bot/v2/hook/TOKEN`, or `feishu://TOKEN`; if signed, add
      `?secret=SECRET`
    - DingTalk: the bot's webhook, `…/robot/send?access_token=TOKEN`; if signed, add `&secret=SECRET`
    - WeCom: the bot's webhook, `…/cgi-bin/webhook/send?key=KEY`
    - ntfy: `ntfy://TOPIC`, or `ntfys://HOST/TOPIC`
    - Mail: `mailtos://USER:PASSWORD@example.com?to=me@example.com`
    - A POST with title, message and type: `jsons://HOST/PATH`, or `json://` without TLS
    - Others: https://appriseit.com

    Every message starts with `Viva`, which serves as a bot's keyword. For another, add `keyword=WORD` to the URL's
    query. Slack, Discord and Telegram rest on Apprise's own tests; the others above are tested against stand-ins.
    """,
)
LIST = Command(
    "notify.list",
    Arguments,
    list[TargetView],
    "List the targets. Their URLs are never shown.",
    details="""
    A crash can repeat a message, but not lose it. Messages that come quickly go as one. Each target is retried by
    itself, and at once after a restart or a successful `notify test`. A message that a service keeps refusing is given
    up, so that it blocks no other. After three failures in a row, `status` and the other targets tell you.

    A message is plain text that names the member, the task and the next command. It is cut to the service's limit, and
    keeps its last line. After two failures its title goes alone, and if that is taken, each message of a group goes by
    itself. Apprise runs in a short-lived process, with the daemon's proxy and certificate settings.
    """,
)
REMOVE = Command("notify.remove", OneTarget, TargetView, "Remove a target, and what waits for it.", tool=False)
TEST = Command(
    "notify.test",
    AnyTarget,
    list[Trial],
    "Send a test message to every target, or to one.",
    tool=False,
    details="It exits with 1 if a target fails.",
)
