"""Does what one message of the owner's asks for, and words the response."""

import time

from vivactl.chat import words
from vivactl.chat.grammar import id_in, order_in, short_name, verb_of
from vivactl.client import NOT_RUNNING, Client, Refusal
from vivad.model.digest import one_line
from vivad.model.language import retold, tr, trn
from vivad.model.options import RunArguments
from vivad.protocol import chat, execution, member, repo
from vivad.protocol.chat import Answer, Incoming
from vivad.protocol.report import REPORT
from vivad.protocol.run import RUN
from vivad.protocol.status import STATUS

OLDEST = 23 * 3600  # seconds. After a day the daemon no longer has its reply to a request, for a repeat.
_LISTED = 30  # names


class Conversation:
    """It may be given the same message again after a crash, so each change is asked for under the message's id."""

    def __init__(self, client: Client, message: Incoming) -> None:
        self._client, self._message = client, message
        self._id = f"message {message.seq} {message.sent_at}"

    def respond(self) -> str:
        try:
            return self._act()
        except Refusal as refusal:
            if refusal.code == NOT_RUNNING:
                raise
            return tr("That did not work: {cause}", cause=retold(refusal.message)) + f"\n→ {retold(refusal.hint)}"

    def _act(self) -> str:
        message = self._message
        if time.time() - message.sent_at > OLDEST:
            late = tr("A message of yours is about a day old or more, and is too late to act on. Send “status”.")
            return "\n│ ".join(filter(None, (late, one_line(message.text, 80))))
        if not message.text.strip():
            return tr("Nothing was started. Only text that you type yourself is read here, with no picture or file.")
        if message.reply_to:
            answer = Answer(reply_to=message.reply_to, text=message.text)
            return words.answered_words(self._client.ask(chat.ANSWER, answer, self._id))
        return self._obey(message.text)

    def _obey(self, text: str) -> str:
        verb, rest = verb_of(text)
        match verb:
            case "start":
                return f"{tr('You are paired with Viva.')}\n{words.help_words()}"
            case "help":
                return words.help_words()
            case "status":
                return words.status_words(self._client.ask(STATUS))
            case "report":
                return words.report_words(self._client.ask(REPORT))
            case "questions":
                count = self._client.ask(chat.QUESTIONS, id=self._id)
                return trn("{n} question is open.", "{n} questions are open.", count)
            case "run":
                return self._run(rest)
            case "stop":
                return self._stop(id_in(rest))
            case None:
                return f"{tr('That was not understood, and nothing was started.')}\n{words.help_words()}"

    def _run(self, text: str) -> str:
        members = [each.name for each in self._client.ask(member.LIST)]
        paths = [each.path for each in self._client.ask(repo.LIST) if not each.missing]
        order, form = order_in(text, members, paths), tr("run MEMBER in REPOSITORY: TEXT")
        if order.member is None:
            return tr("Name a member: {names}", names=", ".join(members[:_LISTED])) + f"\n→ {form}"
        if len(order.places) != 1:
            names = ", ".join(short_name(path, paths) for path in (order.places or paths)[:_LISTED] if path)
            return tr("Name a repository, or “none”: {names}", names=names) + f"\n→ {form}"
        if not order.text:
            return tr("Say what {member} should do.", member=order.member) + f"\n→ {form}"
        (path,) = order.places
        request = RunArguments(text=order.text, to=order.member, repo=[path] if path else [], no_repo=not path)
        started = self._client.ask(RUN, request, self._id)
        task = started.task_id
        if path:
            said = tr("{member} has {task}, in {place}.", member=order.member, task=task, place=short_name(path, paths))
        else:
            said = tr("{member} has {task}, in no repository.", member=order.member, task=task)
        waiting = started.waiting and tr("It waits: {reason}", reason=retold(started.waiting))
        return "\n".join(filter(None, (said, waiting, retold(started.note))))

    def _stop(self, id: str) -> str:
        if not id:
            return f"{tr('Say which task to stop. The start of its id is enough.')}\n{self._obey('status')}"
        stopped = self._client.ask(execution.STOP, execution.Stop(id=id), self._id)
        assert not isinstance(stopped, list)
        if stopped.stopped or stopped.cancelled:
            return tr("Stopped {task}.", task=stopped.task_id)
        return tr("Nothing of {task} was running or queued.", task=stopped.task_id)
