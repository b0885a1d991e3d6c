"""Pure rules: what makes a bot, and who may pair with it."""

import hmac
import re
import secrets
import unicodedata

from msgspec.structs import replace

from vivad.model.errors import VivaError
from vivad.model.record import seconds_of, stamp
from vivad.protocol.chat import Bot, Invitation, NewChat, Pairing, Received, Service

CODE_SECONDS = 600
CODE_TRIES = 5
_DIGITS = 8
_URLS: dict[Service, str] = {"feishu": "https://open.feishu.cn", "telegram": "https://api.telegram.org"}
_ORIGIN = r"(https://[\w.-]+|http://(127\.0\.0\.1|localhost|\[::1\]))(:\d{1,5})?"
_SOURCES = "Give it with --token-file FILE or --token-env NAME, or paste it when asked."


def bot_from(args: NewChat) -> Bot:
    """No error quotes an argument, since the token may have been put in its place."""
    token, url = args.token.removeprefix("\ufeff").strip(), (args.url or _URLS[args.service]).rstrip("/")
    if not re.fullmatch(_ORIGIN, url, re.ASCII):
        raise VivaError("INVALID", "--url is not a service's address", "Give https://HOST[:PORT], with no path.")
    if args.service == "telegram":
        if args.app_id:
            raise VivaError("USAGE", "a Telegram bot has no App ID", "Leave --app-id out.")
        if not re.fullmatch(r"\d{1,20}:[\w-]+", token, re.ASCII):
            raise VivaError("INVALID", "that is not a token from @BotFather, such as 123456:AAb…", _SOURCES)
        return Bot(token, token.partition(":")[0], url)
    if not args.app_id or not re.fullmatch(r"cli_\w{1,60}", args.app_id, re.ASCII):
        hint = "Give --app-id cli_…, from the app's Credentials page."
        raise VivaError("USAGE", "a Feishu bot needs its App ID", hint)
    if not re.fullmatch(r"[\w-]+", token, re.ASCII):
        raise VivaError("INVALID", "that is not an App Secret", _SOURCES)
    return Bot(token, args.app_id, url)


def inviting(bot: Bot, now: float) -> Bot:
    code = f"{secrets.randbelow(10**_DIGITS):0{_DIGITS}}"
    return replace(bot, pairing=None, invitation=Invitation(code, stamp(now + CODE_SECONDS), CODE_TRIES))


def open_invitation(bot: Bot, now: float) -> Invitation | None:
    found = bot.invitation
    return found if found and found.tries > 0 and now < seconds_of(found.expires_at) else None


def after_try(bot: Bot, message: Received, now: float) -> Bot:
    """Only what looks like a code uses up a try, so that a greeting costs none."""
    invitation, given = open_invitation(bot, now), "".join(unicodedata.normalize("NFKC", message.text).split())
    if not invitation or not re.fullmatch(rf"[0-9]{{{_DIGITS}}}", given):
        return bot
    if hmac.compare_digest(given, invitation.code):
        return replace(bot, invitation=None, pairing=Pairing(message.sender, message.chat, message.sent_at))
    return replace(bot, invitation=replace(invitation, tries=invitation.tries - 1))


def is_owners(bot: Bot, message: Received) -> bool:
    paired = bot.pairing
    if paired is None or message.sent_at < paired.since:
        return False
    return (message.sender, message.chat) == (paired.sender, paired.chat)
