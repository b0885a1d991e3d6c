"""What all pages share: their templates, addresses, stylesheet and script."""

import hashlib
import os
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from vivactl.client import NOT_RUNNING, Refusal
from vivactl.report.page import templates
from vivactl.text import when
from vivactl.triage.morning import choices_for
from vivactl.web.guard import ASSETS
from vivactl.web.transcript import entries_of
from vivad.model.language import retold, spoken, tr
from vivad.model.report import Look

_HERE = Path(__file__).parent
_STEPS = 4  # to a percent, on the timeline
LINES_IN_PART = 100  # of a diff. The browser lays out only the parts near the screen
_REMEMBERED = 100
_STATUS = {"NOT_FOUND": 404, "FORBIDDEN": 403, "CONFLICT": 409, "TOO_LARGE": 413, "UNAVAILABLE": 503, NOT_RUNNING: 503}


class Site:
    """All files are read at the start, so that an upgrade cannot mix two versions."""

    def __init__(self, root: str, seal: str) -> None:
        self.root, self._seal = root, seal
        self._said: dict[str, str] = {}
        static = _HERE / "static"
        styles = [_HERE.parent / "report/page.css", static / "live.css", static / "diff.css"]
        self._assets = {
            "viva.css": ("text/css", "".join(each.read_text("utf-8") for each in styles) + _placings()),
            "icon.svg": ("image/svg+xml", (static / "icon.svg").read_text("utf-8")),
            **{each.name: ("text/javascript", each.read_text("utf-8")) for each in static.glob("*.js")},
        }
        version = hashlib.sha256(repr(sorted(self._assets.items())).encode()).hexdigest()[:12]
        environment = templates(_HERE / "templates")
        environment.globals.update(
            asset=lambda name: f"{ASSETS}{name}?{version}",
            version=version,
            href=self.task_url,
            placed=_placed,
            LINES_IN_PART=LINES_IN_PART,
            when=when,
            sentence=sentence,
            choices_for=choices_for,
            entries_of=entries_of,
        )
        self._templates = {name: environment.get_template(name) for name in environment.list_templates(["html"])}

    def task_url(self, entry_id: str) -> str:
        return f"{self.root}/tasks/{quote(entry_id)}"

    def page(self, request: Request, name: str, status: int = 200, seq: int | None = None, **values: Any) -> Response:
        """With the journal's `seq` from before it was read, the page follows the events after that."""
        shared = {
            "root": self.root,
            "seal": self._seal,
            "here": quote(request.scope["path"]),
            "once": os.urandom(12).hex(),
            "said": self._said.get(request.query_params.get("said", "")),
            "seq": seq,
        }
        return HTMLResponse(self._templates[name].render(shared | values), status)

    def saying(self, url: str, said: str) -> str:
        """The address of a page with those words on it. No link can put words of its own there."""
        self._said[key := os.urandom(6).hex()] = said
        if len(self._said) > _REMEMBERED:
            del self._said[next(iter(self._said))]
        return f"{url}?said={key}"

    def refused(self, request: Request, error: Exception, typed: str = "") -> Response:
        refusal = error if isinstance(error, Refusal) else Refusal("NOT_FOUND", tr("There is no such page"), "")
        if not request.scope["path"].startswith(self.root):  # A page would tell the root.
            return Response(status_code=404)
        return self.page(request, "refused.html", status_of(refusal), refusal=refusal, typed=typed)

    def locked(self, challenge: str) -> Response:
        page = self._templates["locked.html"].render(challenge=challenge)
        return HTMLResponse(page, 401, {"Viva-Challenge": challenge})

    async def asset(self, request: Request) -> Response:
        if not (found := self._assets.get(request.path_params["name"])):
            return Response(status_code=404)
        return Response(found[1], media_type=found[0], headers={"Cache-Control": "max-age=31536000, immutable"})


def look_asked(request: Request) -> Look:
    """No page waits for the network. Its script asks for a fetch once it is on screen, and for less at each event."""
    return next((look for look in get_args(Look) if look == request.headers.get("Viva-Look")), "brief")


def sentence(message: str) -> str:
    """A refusal's message, which starts small and has no full stop."""
    text = retold(message).rstrip(".。")
    return text[:1].upper() + text[1:] + ("。" if spoken() == "zh" else ".")


def status_of(refusal: Refusal) -> int:
    return _STATUS.get(refusal.code, 400)


def _placed(left: float, width: float | None = None) -> Markup:
    """The content policy allows no `style` attribute."""
    return Markup(f'data-left="{round(left * _STEPS)}"' + (f' data-width="{round(width * _STEPS)}"' if width else ""))


def _placings() -> str:
    steps = range(100 * _STEPS + 1)
    sizes = "".join(f'[data-lines="{n}"]{{--lines:{n}}}' for n in range(LINES_IN_PART + 1))
    return sizes + "".join(
        f'[data-{side}="{n}"]{{{side}:{n / _STEPS:g}%}}' for side in ("left", "width") for n in steps
    )
