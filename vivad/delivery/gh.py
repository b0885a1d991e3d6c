"""GitHub's REST API, through the owner's `gh` and its login."""

import email
import json
import re
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from email.message import Message
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec

from vivad.delivery.hosting import Hosted
from vivad.model.errors import VivaError
from vivad.model.language import english
from vivad.model.record import local_time, stamp
from vivad.system.programs import Output, run_program

TIME_LIMIT = 60
MAX_PAGES = 100
LONGEST_ANSWER = 16 << 20
_TOKENS, _ENTERPRISE_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN"), ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_COLOURS = "--allow-escape-sequences"
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_PAGER": "cat", "NO_COLOR": "1"}
_CHANGES_OUTPUT = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")

T = TypeVar("T")
# By host. GitHub may ban a client that goes on asking while it is limited.
_limited_until: dict[str, float] = {}


class Outage(VivaError):
    """The host is out of reach, broken or rate-limited, which passes by itself."""


class Answer(NamedTuple):
    content: str
    headers: Message


def environment_for(host: str, environ: Mapping[str, str]) -> dict[str, str]:
    """gh gives an enterprise token to any host but github.com. Here a token goes only to the one that GH_HOST names."""
    named = environ.get("GH_HOST", "").lower()
    home = named if named.endswith(".ghe.com") else "github.com"
    dropped = {*_CHANGES_OUTPUT, *(() if host == home else _TOKENS), *(() if host == named else _ENTERPRISE_TOKENS)}
    return {name: value for name, value in environ.items() if name not in dropped} | _UNATTENDED


class GitHub:
    """One repository there. A path is relative to it, as in `issues/7`.

    With `known`, which it fills, it asks only whether an answer has changed. That costs none of the owner's quota.
    """

    def __init__(self, hosted: Hosted, environ: Mapping[str, str], known: dict[str, Answer] | None = None) -> None:
        self.hosted, self._known = hosted, known
        self._env = environment_for(hosted.host, environ)

    async def require_login(self) -> None:
        """It asks no server, so a host that is not GitHub at all hears nothing."""
        if (await self._gh("auth", "token", "--hostname", self.hosted.host)).code:
            raise self._no_login(english("is not logged in to"))

    async def request(self, method: str, path: str, shape: type[T], **fields: object) -> T:
        return self._decode(await self._exchange(method, path, fields), shape)

    async def text(self, path: str) -> str:
        """Of a very long one, only the start and the end."""
        return (await self._exchange("GET", path, {}, plain=True)).content

    async def pages(
        self, path: str, shape: type[T], query: Mapping[str, object] = {}, most: int | None = None
    ) -> AsyncIterator[T]:
        """All of them, or the first `most`."""
        for number in range(1, MAX_PAGES + 1):
            answer = await self._exchange("GET", path, {**query, "per_page": 100, "page": number})
            yield self._decode(answer, shape)
            if 'rel="next"' not in answer.headers.get("link", "") or number == most:
                return
        raise VivaError("TOO_LARGE", f"{self.hosted.name} has over {MAX_PAGES} pages of {path}", "Narrow the choice.")

    async def _exchange(
        self, method: str, path: str, fields: dict[str, Any], plain: bool = False, moved_to: str | None = None
    ) -> Answer:
        if time.time() < _limited_until.get(self.hosted.host, 0):
            raise self._limited()
        url = moved_to or f"repos/{self.hosted.owner}/{self.hosted.repo}/{path}".rstrip("/")
        api = ("api", "--include", "--hostname", self.hosted.host, "--method", method)
        known = self._known if method == "GET" and not plain else None
        if method == "GET":
            url = f"{url}?{urlencode(fields)}".rstrip("?")
            unless = ("--header", f"If-None-Match: {known[url].headers['etag']}") if known and url in known else ()
            # Newer releases refuse a log with colours unless told, and older ones do not know the option.
            colours = [_COLOURS] if plain and _COLOURS in (await self._gh("api", "--help")).stdout else []
            done = await self._gh(*api, *unless, *colours, url)
        else:
            with tempfile.NamedTemporaryFile("w") as body:  # from stdin gh would send it chunked, with no length
                json.dump(fields, body)
                body.flush()
                done = await self._gh(*api, url, "--input", body.name)
        status_line, _, rest = done.stdout.replace("\r\n", "\n").partition("\n")
        if not status_line.startswith("HTTP/"):
            cause = " ".join(done.stderr.split())[:300]
            raise Outage("UNAVAILABLE", f"gh did not reach {self.hosted.host}: {cause}", "Check the network.")
        head, _, content = rest.partition("\n\n")
        status, answer = int(status_line.split()[1]), Answer(content, email.message_from_string(head))
        if status == 304 and known and url in known:
            return known[url]
        # A renamed repository. gh follows only a request without a body. Only the path is taken, never the host.
        moved = re.search(r"/(repositories/\d+[\w/.%-]*)", answer.headers.get("location", ""))
        if status in (307, 308) and moved and not moved_to:
            return await self._exchange(method, path, fields, plain, moved[1])
        if done.code:
            raise self._refusal(status, answer.headers, path, " ".join([*done.stderr.split(), *_causes(content)])[:400])
        # A full page is the same when a next one begins, so only a fresh answer tells of that.
        if known is not None and "etag" in answer.headers and not _may_be_full(content):
            known[url] = answer
        return answer

    def _decode(self, answer: Answer, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(answer.content, type=shape)
        except msgspec.DecodeError as error:
            message = f"{self.hosted.host} gave an answer that is not GitHub's: {error}"
            raise VivaError("UNAVAILABLE", message, "Check the proxy, then try again.") from None

    def _refusal(self, status: int, headers: Message, path: str, said: str) -> VivaError:
        if status == 401:
            return self._no_login(english("has a login that is refused by"))
        if status == 429 or (status == 403 and "rate limit" in said.lower()):
            spent = headers.get("x-ratelimit-remaining") == "0"
            reset, pause = headers.get("x-ratelimit-reset", ""), headers.get("retry-after", "")
            later = time.time() + (int(pause) if pause.isdecimal() else 60)
            _limited_until[self.hosted.host] = int(reset) if spent and reset.isdecimal() else later
            return self._limited()
        if status >= 500:
            return Outage("UNAVAILABLE", f"{self.hosted.host} failed at {path}: {said}", "Try again later.")
        if status in (404, 410):
            hint = "Check the number, and that `gh auth status` shows an account with access."
            return VivaError("NOT_FOUND", f"{self.hosted.name} has no {path} that this login can see", hint)
        return VivaError("UNAVAILABLE", f"{self.hosted.name} refused {path}: {said}", "Put that right and try again.")

    def _limited(self) -> VivaError:
        until = local_time(stamp(_limited_until[self.hosted.host]))
        return Outage("UNAVAILABLE", f"{self.hosted.host}'s rate limit holds until {until}", "Try again then.")

    def _no_login(self, state: str) -> VivaError:
        host = self.hosted.host
        other = "" if host == "github.com" else f" A token in a variable goes there only with GH_HOST={host}."
        return VivaError("UNAVAILABLE", f"gh {state} {host}", f"Run `gh auth login --hostname {host}`.{other}")

    async def _gh(self, *args: str) -> Output:
        try:
            return await run_program("gh", *args, seconds=TIME_LIMIT, env=self._env, most=LONGEST_ANSWER)
        except TimeoutError:
            raise Outage("UNAVAILABLE", f"gh gave no answer in {TIME_LIMIT} s", "Check the network.") from None
        except OSError as error:
            hint = "Install the GitHub CLI, 2.17 or later, on the daemon's PATH."
            raise VivaError("UNAVAILABLE", f"gh cannot be run: {error.strerror}", hint) from None


def _causes(content: str) -> list[str]:
    """gh prints "Validation Failed", and leaves out what failed."""
    with suppress(ValueError, LookupError, TypeError):
        errors = [each for each in json.loads(content)["errors"] if isinstance(each, dict)]
        return [str(each.get("message") or f"`{each.get('field')}` is {each.get('code')}") for each in errors]
    return []


def _may_be_full(content: str) -> bool:
    with suppress(msgspec.DecodeError):
        return len(msgspec.json.decode(content, type=list[msgspec.Raw])) >= 100
    return False
