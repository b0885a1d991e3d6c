"""Three loops between a service and the daemon: one listens, one acts and one sends. None waits for another's outage.

The daemon keeps all the state, so this process may end at any moment.
"""

import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from msgspec.structs import replace

from vivactl.chat.adapter import Adapter, ServiceError
from vivactl.chat.conversation import Conversation
from vivactl.chat.words import outgoing_words
from vivactl.client import Client, Refusal, ask
from vivad.model.fitting import fit
from vivad.model.language import tr
from vivad.model.record import stamp
from vivad.model.redaction import redact
from vivad.protocol import chat
from vivad.protocol.chat import LONGEST_TEXT, Bot, Health, Incoming, Outgoing, Received, Response, Sent, Service, Taking

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 60  # seconds; it doubles while the service fails
_TURN = 3  # seconds that a message keeps the next one waiting. A task's setup may take minutes, and `stop` must not.


def health_of(error: Exception, service: Service, bot: Bot) -> Health:
    detail = _without_secrets(str(error) or type(error).__name__, bot)[:400]
    if isinstance(error, ServiceError) and error.refuses == "token":
        hint = f"Run `vivactl chat add {service}` with the bot's present token."
        return Health(problem=f"the service refuses the token ({detail})", hint=hint, lasting=True)
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        hint = "If your proxy or server has its own certificate, name it in the daemon's SSL_CERT_FILE."
        return Health(problem=f"the service's certificate is not trusted ({detail})", hint=hint)
    hint = "Check the network, the daemon's HTTPS_PROXY, the bot's rights, and that no other program uses the bot."
    return Health(problem=f"the service cannot be used ({detail})", hint=hint)


class Relay:
    def __init__(self, service: Service, bot: Bot, adapter: Adapter) -> None:
        self._service, self._bot, self._adapter = service, bot, adapter
        self._sending = threading.Lock()  # held until the daemon knows the id of what was sent
        self._reporting = threading.Lock()
        self._faults: dict[str, Health] = {}  # by loop
        self._reported: Health | None = None

    def run(self) -> NoReturn:
        self._spawn(self._act_on_all)
        self._spawn(self._send_all)
        pause = FIRST_PAUSE
        with Client() as client:
            while True:
                began = time.monotonic()
                try:
                    self._adapter.listen(partial(_store, client), partial(self._report, "listen", None))
                except Exception as error:
                    pause = FIRST_PAUSE if time.monotonic() - began > LONGEST_PAUSE else pause
                    pause = self._wait_out("listen", error, pause)

    def _act_on_all(self) -> NoReturn:
        after = 0
        with Client() as client:
            while True:
                for message in client.ask(chat.TAKE, Taking(after=after)):
                    self._spawn(partial(self._act, message)).join(_TURN)
                    after = message.seq

    def _act(self, message: Incoming) -> None:
        if message.reply_to:
            with self._sending:
                pass
        with Client() as client:
            try:
                text = Conversation(client, message).respond()
            except Refusal:
                raise
            except Exception:  # It would fail again after every restart.
                self._log(traceback.format_exc())
                text = tr("That failed, by a fault of Viva's own. Send “status” to see how things stand.")
            client.ask(chat.RESPOND, Response(seq=message.seq, text=text[:LONGEST_TEXT]))

    def _send_all(self) -> NoReturn:
        pause = FIRST_PAUSE
        with Client() as client:
            while True:
                for message in client.ask(chat.NEXT):
                    try:
                        with self._sending:
                            client.ask(chat.SENT, Sent(key=message.key, message_id=self._send(message)))
                    except Exception as error:
                        pause = self._wait_out("send", error, pause)
                    else:
                        pause = FIRST_PAUSE
                        self._report("send", None)

    def _send(self, message: Outgoing) -> str:
        adapter = self._adapter
        try:
            return adapter.send(message.chat, fit(outgoing_words(message), adapter.room, adapter.unit), message.key)
        except ServiceError as error:
            if error.refuses != "message":
                raise
        bare = tr("This service did not take a message's text. See `vivactl report`.")
        return adapter.send(message.chat, " · ".join(filter(None, (message.task_id, bare))), f"{message.key}-bare")

    def _wait_out(self, loop: str, error: Exception, pause: float) -> float:
        """Returns the next pause."""
        self._report(loop, replace(health_of(error, self._service, self._bot), sending=loop == "send"))
        time.sleep(max(pause, error.pause if isinstance(error, ServiceError) else 0))
        return min(2 * pause, LONGEST_PAUSE)

    def _report(self, loop: str, fault: Health | None) -> None:
        with self._reporting:
            self._faults[loop] = fault or Health()
            worst = max(self._faults.values(), key=lambda each: (bool(each.problem), not each.sending))
            if worst != self._reported:
                ask(chat.HEALTH, worst)
                self._log(worst.problem or "connected")
                self._reported = worst

    def _spawn(self, work: Callable[[], object]) -> threading.Thread:
        def end_on_failure() -> None:
            try:
                work()
            except BaseException:
                self._log(traceback.format_exc())
                os._exit(1)  # The daemon starts the next process.

        thread = threading.Thread(target=end_on_failure, daemon=True)
        thread.start()
        return thread

    def _log(self, text: str) -> None:
        print(stamp(), _without_secrets(text, self._bot), file=sys.stderr, flush=True)


def _store(client: Client, message: Received) -> None:
    """Half a character must not make a message, which anybody can send, block those behind it."""
    client.ask(chat.RECEIVE, replace(message, text=message.text.encode(errors="replace").decode()))


def _without_secrets(text: str, bot: Bot) -> str:
    """Telegram's addresses hold the token, and that of Feishu's connection has a key in its query."""
    return re.sub(r"\?\w+=\S+", "?…", redact(text, [bot.token]))
