"""The chats: the owner's commands, and those of a chat's own process."""

from vivad.api.call import Call, ChannelCaller
from vivad.api.command import handles
from vivad.api.handlers.run import RunHandlers
from vivad.chat import queries
from vivad.chat.bots import bot_from
from vivad.chat.chats import Chats
from vivad.model.errors import VivaError
from vivad.model.execution import Execution
from vivad.model.notice import Notice
from vivad.model.options import Arguments
from vivad.protocol import chat
from vivad.protocol.chat import Answer, Answered, ChatView, Incoming, NewChat, OneChat, Outgoing, Service
from vivad.protocol.events import ChatAdded, ChatRemoved, ChatUnpaired
from vivad.protocol.run import Continuation
from vivad.sandbox.spec import Sandboxes
from vivad.store.store import Store
from vivad.system.component import component


@component
class ChatHandlers:
    store: Store
    chats: Chats
    run_handlers: RunHandlers
    sandboxes: Sandboxes

    @handles(chat.ADD)
    async def add(self, call: Call, args: NewChat) -> ChatView:
        chat.require_sdk(args.service)
        bot = bot_from(args)
        await self.chats.add(args.service, bot)
        call.commit(lambda: self.store.journal.append(ChatAdded(args.service, bot.app_id)))
        return self.chats.view(args.service)

    @handles(chat.PAIR)
    async def pair(self, call: Call, args: OneChat) -> ChatView:
        await self.chats.unpair(args.service)
        call.commit(lambda: self.store.journal.append(ChatUnpaired(args.service)))
        return self.chats.view(args.service)

    @handles(chat.LIST)
    def list_(self, call: Call, args: Arguments) -> list[ChatView]:
        return [self.chats.view(service) for service in self.chats.services()]

    @handles(chat.REMOVE)
    async def remove(self, call: Call, args: OneChat) -> ChatView:
        removed = self.chats.view(args.service)
        await self.chats.remove(args.service)
        call.commit(lambda: self.store.journal.append(ChatRemoved(args.service)))
        return removed

    @handles(chat.RECEIVE)
    async def receive(self, call: Call, args: chat.Received) -> bool:
        return await self.chats.receive(_service(call), args, call.actor)

    @handles(chat.TAKE)
    async def take(self, call: Call, args: chat.Taking) -> list[Incoming]:
        return await self.chats.mailboxes[_service(call)].take(args.after)

    @handles(chat.RESPOND)
    async def respond(self, call: Call, args: chat.Response) -> bool:
        service = _service(call)

        def settle() -> bool:
            if (settled := queries.settle(self.store, service, args.seq)) and args.text:
                self.chats.mailboxes[service].respond(args.text)
            return settled

        return await self.store.persist(settle)

    @handles(chat.ANSWER)
    async def answer(self, call: Call, args: Answer) -> Answered:
        letter = queries.sent_as(self.store, _service(call), args.reply_to)
        asker = self.store[Execution].find_id(letter.subject) if letter and letter.kind == "question" else None
        if not (letter and asker):
            return Answered("no_question")
        await self.sandboxes.require(asker.options)  # now, so that nothing comes between the look and the change
        notice = self.store[Notice].find_id(asker.id)
        if not notice or notice.kind != "question":
            return Answered("closed", asker.task_id)
        if notice.at != letter.posted_at:  # An answer would close the newer question too, unseen.
            return Answered("asked_again", asker.task_id)
        if remember := call.remember:
            call.remember = lambda _: remember(Answered("answered", asker.task_id))
        started = await self.run_handlers.go_on(call, Continuation(id=asker.id, text=args.text))
        return Answered("answered", asker.task_id, started.waiting)

    @handles(chat.QUESTIONS)
    def questions(self, call: Call, args: Arguments) -> int:
        return self.chats.mailboxes[_service(call)].repeat_questions()

    @handles(chat.NEXT)
    async def next_(self, call: Call, args: Arguments) -> list[Outgoing]:
        service = _service(call)
        mailbox = self.chats.mailboxes[service]
        letter, bot = await mailbox.next(), self.chats.bots.get(service)
        if letter and not (bot and bot.pairing):  # The daemon died in the middle of a pairing.
            call.commit(lambda: queries.forget(self.store, service))
        return [mailbox.outgoing(letter, bot.pairing.chat)] if letter and bot and bot.pairing else []

    @handles(chat.SENT)
    async def sent(self, call: Call, args: chat.Sent) -> bool:
        service = _service(call)
        return await self.store.persist(lambda: queries.mark_sent(self.store, service, args.key, args.message_id))

    @handles(chat.HEALTH)
    def health(self, call: Call, args: chat.Health) -> bool:
        self.chats.health[_service(call)] = args
        return True


def _service(call: Call) -> Service:
    for service, channel in chat.CHATS.items():
        if call.caller == ChannelCaller(channel):
            return service
    raise VivaError("INVALID", "that command is for a chat's own process", "See `vivactl chat --help`.")
