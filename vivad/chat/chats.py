"""The bots that the owner has connected, and who is paired with each."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from vivad.channels.channels import Channels
from vivad.chat import queries
from vivad.chat.bots import after_try, inviting, is_owners, open_invitation
from vivad.chat.mailbox import Mailbox
from vivad.model.errors import VivaError
from vivad.model.notice import Notice
from vivad.model.redaction import redact
from vivad.model.team import Actor
from vivad.protocol.chat import CHATS, Bot, ChatView, Health, Received, Service
from vivad.protocol.events import ChatPaired
from vivad.protocol.setup import Finding
from vivad.store.store import Store
from vivad.system.component import component


@component
class Chats:
    """A pairing is kept with the token, outside the database, so that no backup brings back one that was ended."""

    store: Store
    channels: Channels

    def __post_init__(self) -> None:
        self.mailboxes = {service: Mailbox(self.store, service) for service in CHATS}
        self.health: dict[Service, Health] = {}
        self.bots: dict[Service, Bot] = {}
        self._turns = {service: asyncio.Lock() for service in CHATS}
        for service, channel in CHATS.items():
            with suppress(VivaError, OSError):  # which its keeper reports
                if bot := self.channels.config(channel):
                    self.bots[service] = bot
                    self.store.secrets.keep([bot.token])

    async def add(self, service: Service, bot: Bot) -> None:
        async with self._turns[service]:
            self.store.secrets.keep([bot.token])
            known = self.bots.get(service)
            same = known and known.pairing and (known.app_id, known.url) == (bot.app_id, bot.url)
            bot = replace(bot, pairing=known.pairing) if known and same else inviting(bot, time.time())
            await self.channels.start(CHATS[service], replace(bot, untried=True))
            self.health.pop(service, None)
            self._save(service, bot)

    async def unpair(self, service: Service) -> None:
        async with self._turns[service]:
            self._save(service, inviting(self._bot(service), time.time()))

    async def remove(self, service: Service) -> None:
        async with self._turns[service]:
            await self.channels.stop(CHATS[service])
            self.bots.pop(service, None)
            self._forget(service)

    async def receive(self, service: Service, message: Received, actor: Actor) -> bool:
        """Whether it is the owner's, and new."""
        async with self._turns[service]:  # A process speaks before `add` has stored its bot.
            bot = self._bot(service)
            if is_owners(bot, message):
                with self.store.transaction():
                    return self.mailboxes[service].receive(message)
            if (tried := after_try(bot, message, time.time())).pairing != bot.pairing:
                self._welcome(service, message, actor)  # first, since a service sends again what is not acknowledged
            if tried != bot:
                self._save(service, tried)
            return tried.pairing != bot.pairing

    def tell_of_notice(self, notice: Notice) -> None:
        for service, bot in self.bots.items():
            if bot.pairing:
                self.mailboxes[service].tell(notice)

    def services(self) -> list[Service]:
        return [service for service in CHATS if service in self.bots or service in self.channels.problems]

    def view(self, service: Service) -> ChatView:
        down = self.channels.problems.get(service)
        if down and service not in self.bots:
            return ChatView(service, "", False, None, None, 0, down.problem, down.hint)
        bot = self._bot(service)
        invitation, unsent = open_invitation(bot, time.time()), queries.count_unsent(self.store, service)
        health = self.health.get(service, Health())
        fault = down or (Health() if health.sending and not unsent else health)
        problem, hint = fault.problem, fault.hint
        if not (problem or bot.pairing or invitation):
            cause = "has expired" if bot.invitation and bot.invitation.tries else "was guessed at too often"
            problem, hint = f"nobody is paired, and the code {cause}", f"Run `vivactl chat pair {service}`."
        return ChatView(
            service,
            bot.app_id,
            paired=bot.pairing is not None,
            code=invitation.code if invitation else None,
            expires_at=invitation.expires_at if invitation else None,
            unsent=unsent,
            problem=redact(problem, self.store.secrets) if problem else None,
            hint=hint if problem else None,
        )

    def findings(self) -> Iterator[Finding]:
        """Of those whose process runs."""
        for service in self.bots:
            view, lasting = self.view(service), self.health.get(service, Health()).lasting
            if view.problem and service not in self.channels.problems:
                yield Finding("chat", "problem" if lasting else "warning", f"{service}: {view.problem}", view.hint)
            elif view.code:
                yield Finding("chat", "note", f"{service}: nobody is paired yet", "See `vivactl chat list`.")

    def _welcome(self, service: Service, message: Received, actor: Actor) -> None:
        """The code's message is taken for a call for help. What already needs the owner follows."""
        with self.store.transaction(actor):
            queries.forget(self.store, service)
            self.mailboxes[service].receive(replace(message, text="/start", reply_to=None))
            self.store.journal.append(ChatPaired(service, message.sender))
            for notice in self.store[Notice].all():
                self.mailboxes[service].tell(notice)

    def _save(self, service: Service, bot: Bot) -> None:
        self.channels.save(CHATS[service], bot)
        self.bots[service] = bot
        if not bot.pairing:
            self._forget(service)

    def _forget(self, service: Service) -> None:
        with self.store.transaction():
            queries.forget(self.store, service)

    def _bot(self, service: Service) -> Bot:
        if service not in self.bots:
            raise VivaError("NOT_FOUND", f"there is no chat on {service}", f"Add it: `vivactl chat add {service}`.")
        return self.bots[service]
