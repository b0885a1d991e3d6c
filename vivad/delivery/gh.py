"""GitHub's REST API, through the owner's `gh` and its login."""

import email
import json
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from email.message import Message
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec

from vivad.delivery.hosting import Hosted
from vivad.model.errors import VivaError
from vivad.model.record import local_time, stamp
from vivad.system.programs import Output, run_program

TIME_LIMIT = 60
MAX_PAGES = 100
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_PAGER": "cat", "NO_COLOR": "1"}
_CHANGES_OUTPUT = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")

T = TypeVar("T")
# By host. GitHub may ban a client that goes on asking while it is limited.
_limited_until: dict[str, float] = {}


class Outage(VivaError):
    """The host is out of reach, broken or rate-limited, which passes by itself."""


class GitHub:
    """One repository there. A path is relative to it, as in `issues/7`."""

    def __init__(self, hosted: Hosted, environ: Mapping[str, str]) -> None:
        self.hosted = hosted
        self._env = {name: value for name, value in environ.items() if name not in _CHANGES_OUTPUT} | _UNATTENDED

    async def require_login(self) -> None:
        """It asks no server, so a host that is not GitHub at all hears nothing."""
        if (await self._gh("auth", "token", "--hostname", self.hosted.host)).code:
            raise self._no_login("is not logged in to")

    async def request(self, method: str, path: str, shape: type[T], **fields: object) -> T:
        return (await self._exchange(method, path, shape, fields))[0]

    async def pages(self, path: str, shape: type[list[T]], **query: object) -> AsyncIterator[list[T]]:
        for number in range(1, MAX_PAGES + 1):
            page, headers = await self._exchange("GET", path, shape, {**query, "per_page": 100, "page": number})
            yield page
            if 'rel="next"' not in headers.get("link", ""):
                return
        raise VivaError("TOO_LARGE", f"{self.hosted.name} has over {MAX_PAGES} pages of {path}", "Narrow the choice.")

    async def _exchange(self, method: str, path: str, shape: type[T], fields: dict[str, Any]) -> tuple[T, Message]:
        if time.time() < _limited_until.get(self.hosted.host, 0):
            raise self._limited()
        url = f"repos/{self.hosted.owner}/{self.hosted.repo}/{path}"
        api = ("api", "--include", "--hostname", self.hosted.host, "--method", method)
        if method == "GET":
            done = await self._gh(*api, f"{url}?{urlencode(fields)}".rstrip("?"))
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
        headers = email.message_from_string(head)
        if done.code:
            raise self._refusal(int(status_line.split()[1]), headers, path, " ".join(done.stderr.split())[:400])
        try:
            return msgspec.json.decode(content, type=shape), headers
        except msgspec.DecodeError as error:
            message = f"{self.hosted.host} gave an answer that is not GitHub's: {error}"
            raise VivaError("UNAVAILABLE", message, "Check the proxy, then try again.") from None

    def _refusal(self, status: int, headers: Message, path: str, said: str) -> VivaError:
        if status == 401:
            return self._no_login("has a login that is refused by")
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
        return VivaError("UNAVAILABLE", f"gh {state} {host}", f"Run `gh auth login --hostname {host}`.")

    async def _gh(self, *args: str) -> Output:
        try:
            return await run_program("gh", *args, seconds=TIME_LIMIT, env=self._env)
        except TimeoutError:
            raise Outage("UNAVAILABLE", f"gh gave no answer in {TIME_LIMIT} s", "Check the network.") from None
        except OSError as error:
            hint = "Install the GitHub CLI, 2.17 or later, on the daemon's PATH."
            raise VivaError("UNAVAILABLE", f"gh cannot be run: {error.strerror}", hint) from None
