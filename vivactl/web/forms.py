"""Takes a form in, and answers the script with JSON or a plain POST with a page."""

import hashlib
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from vivactl.client import Client, Refusal
from vivactl.text import clean
from vivactl.web.site import Site, sentence, status_of
from vivad.model.language import retold, tr
from vivad.protocol.address import MESSAGE_LIMIT
from vivad.protocol.command import Args, Command, Reply

MOST_FIELDS = 5000


class Form:
    def __init__(self, fields: list[tuple[str, str]]) -> None:
        self.fields = [(name, value.replace("\r\n", "\n")) for name, value in fields]

    def all(self, name: str) -> list[str]:
        return [value for each, value in self.fields if each == name and value.strip()]

    def get(self, name: str) -> str | None:
        return next((value.strip() for value in self.all(name)), None)

    def need(self, name: str) -> str:
        if (value := self.get(name)) is None:
            raise Refusal("INVALID", tr("The form has no {field}", field=name), tr("Fill it in, and send it again."))
        return value

    def ask(self, command: Command[Args, Reply], args: Args) -> Reply:
        """The same request from the same page acts once, however often it is sent."""
        id = hashlib.sha256(msgspec.json.encode([self.need("once"), command.name, args])).hexdigest()
        with Client() as client:
            return client.ask(command, args, id)


class Outcome(msgspec.Struct):
    said: str
    task: str | None = None  # whose page comes next
    to_report: bool = False  # else, the page that it came from


Action = Callable[[Form], Outcome]


def receiver(site: Site, action: Action) -> Callable[[Request], Awaitable[Response]]:
    async def receive(request: Request) -> Response:
        scripted, form = request.headers.get("accept") == "application/json", Form([])
        try:
            form = await _read(request)
            outcome = await run_in_threadpool(action, form)
        except Refusal as refusal:
            if scripted:
                said = f"{sentence(refusal.message)} {retold(refusal.hint)}"
                return JSONResponse({"said": clean(said), "code": refusal.code}, status_of(refusal))
            return site.refused(request, refusal, "\n\n".join(form.all("text")))
        onward = site.task_url(outcome.task) if outcome.task else f"{site.root}/" if outcome.to_report else None
        if scripted:
            return JSONResponse({"said": clean(outcome.said), "go": onward and site.saying(onward, outcome.said)})
        back = form.get("back") or ""
        back = back if back.startswith(f"{site.root}/") else f"{site.root}/"
        return RedirectResponse(site.saying(onward or back, outcome.said), 303)

    return receive


async def _read(request: Request) -> Form:
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MESSAGE_LIMIT:
            raise Refusal("TOO_LARGE", tr("The form is too large"), tr("Send a shorter text."))
    try:
        return Form(parse_qsl(body.decode(), errors="strict", max_num_fields=MOST_FIELDS))
    except ValueError:
        raise Refusal("INVALID", tr("The form cannot be read"), tr("Load the page again.")) from None
