"""The application."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from vivactl.client import ask
from vivactl.report.page import render
from vivactl.web.guard import Guard, root_of
from vivad.protocol.report import REPORT
from vivad.protocol.web import WebConfig


def application(config: WebConfig) -> ASGIApp:
    def overview(request: Request) -> Response:
        return HTMLResponse(render(ask(REPORT)))

    app = Starlette(routes=[Route(f"{root_of(config)}/", overview)])
    return Guard(app, config, lambda: PlainTextResponse("Open the link that `vivactl web start` prints.\n", 401))
