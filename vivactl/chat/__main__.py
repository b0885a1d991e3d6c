"""`python -m vivactl.chat SERVICE`, as the daemon starts it."""

import logging
import sys
from functools import partial

from vivactl.channel import Ready, serve
from vivactl.chat.adapter import Adapter
from vivactl.chat.relay import Relay, health_of
from vivactl.client import Refusal
from vivad.model.errors import VivaError
from vivad.protocol.chat import CHATS, Bot, Service, require_sdk


def _adapter(service: Service, bot: Bot) -> Adapter:
    if service == "feishu":
        from vivactl.chat.feishu import Feishu

        return Feishu(bot)
    from vivactl.chat.telegram import Telegram

    return Telegram(bot)


def _work(service: Service, bot: Bot, ready: Ready) -> None:
    try:
        require_sdk(service)
        adapter = _adapter(service, bot)
        if bot.untried:
            adapter.check()
    except VivaError as error:
        raise Refusal(error.code, error.message, error.hint) from None
    except Exception as error:
        health = health_of(error, service, bot)
        raise Refusal("UNAVAILABLE", health.problem or "", health.hint) from None
    ready()
    Relay(service, bot, adapter).run()


if __name__ == "__main__":
    logging.disable()  # Both SDKs log addresses that hold secrets.
    (_service,) = (service for service in CHATS if service == sys.argv[1])
    serve(CHATS[_service], partial(_work, _service))
