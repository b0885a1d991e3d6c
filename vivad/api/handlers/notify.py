"""The targets of notifications. A URL goes in, and never comes out again."""

import asyncio
import re
from itertools import count

from vivad.api.call import Call
from vivad.api.command import handles
from vivad.model.errors import VivaError
from vivad.model.options import Arguments
from vivad.model.team import check_name
from vivad.notify.apprise_process import deliver
from vivad.notify.bots import bot_at
from vivad.notify.messages import Message
from vivad.notify.outbox import Outbox
from vivad.protocol.events import NotifyAdded, NotifyRemoved
from vivad.protocol.notify import ADD, LIST, REMOVE, TEST, AnyTarget, NewTarget, OneTarget, TargetView, Trial
from vivad.store.store import Store
from vivad.system.component import component

MOST_TARGETS = 20
_TEST = Message("Viva: a test", "Failures, questions, holds and paused schedules will arrive here.", "info")
_FORMS = (
    "Give `desktop`, a Feishu, DingTalk or WeCom bot's webhook, or an Apprise URL such as ntfy://TOPIC, "
    "tgram://TOKEN/CHAT or, for a webhook of your own, jsons://HOST/PATH. https://appriseit.com lists all."
)


@component
class NotifyHandlers:
    store: Store
    outbox: Outbox

    @handles(ADD)
    async def add(self, call: Call, args: NewTarget) -> TargetView:
        outbox, url = self.outbox, args.url.removeprefix("\ufeff").strip()
        if not re.fullmatch(r"desktop|\w+://[^\r\n]*", url):
            raise VivaError("INVALID", "that is not one notification URL", _FORMS)
        if problem := await deliver(url, None, outbox.platform):
            raise VivaError("INVALID", f"that target cannot be used: {problem}", _FORMS)
        name = _name_for(url, outbox.targets) if args.name is None else check_name(args.name)
        if name not in outbox.targets and len(outbox.targets) >= MOST_TARGETS:
            hint = "Remove one with `vivactl notify remove`."
            raise VivaError("TOO_LARGE", f"there can be {MOST_TARGETS} targets", hint)
        outbox.set_target(name, url)
        call.commit(lambda: self.store.journal.append(NotifyAdded(name=name, service=_service(url))))
        return _view(outbox, name)

    @handles(LIST)
    def list_(self, call: Call, args: Arguments) -> list[TargetView]:
        return [_view(self.outbox, name) for name in self.outbox.targets]

    @handles(REMOVE)
    def remove(self, call: Call, args: OneTarget) -> TargetView:
        outbox = self.outbox
        removed = _view(outbox, _known(outbox, args.name))
        outbox.set_target(args.name, None)
        call.commit(lambda: self.store.journal.append(NotifyRemoved(args.name)))
        return removed

    @handles(TEST)
    async def test(self, call: Call, args: AnyTarget) -> list[Trial]:
        outbox = self.outbox
        names = [_known(outbox, args.name)] if args.name else list(outbox.targets)
        if not names:
            raise VivaError("NOT_FOUND", "there is no target to notify", "Add one with `vivactl notify add URL`.")
        problems = await asyncio.gather(*(deliver(outbox.targets[name], _TEST, outbox.platform) for name in names))
        trials = [Trial(name, not problem, problem) for name, problem in zip(names, problems, strict=True)]
        for trial in trials:
            if trial.sent:
                outbox.retry(trial.name)
        return trials


def _name_for(url: str, targets: dict[str, str]) -> str:
    """The name that this URL already has, or else a free one."""
    taken = next((name for name, known in targets.items() if known == url), None)
    names = (_service(url) if number == 1 else f"{_service(url)}-{number}" for number in count(1))
    return taken or next(name for name in names if name not in targets)


def _known(outbox: Outbox, name: str) -> str:
    if name not in outbox.targets:
        raise VivaError("NOT_FOUND", "there is no target of that name", "See `vivactl notify list`.")
    return name


def _service(url: str) -> str:
    """The scheme, or the site where the URL is a service's own, as with https://hooks.slack.com/…."""
    if url.startswith("http") and (bot := bot_at(url)):
        return bot.service
    site = re.match(r"https?://(?:[\w-]+\.)*([a-z]+)\.[a-z]+/", url)
    return site[1] if site else url.partition("://")[0]


def _view(outbox: Outbox, name: str) -> TargetView:
    return TargetView(name, name, _service(outbox.targets[name]), outbox.unsent(name), outbox.problems.get(name))
