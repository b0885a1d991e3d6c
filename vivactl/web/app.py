"""The routes, behind the guard."""

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from vivactl.client import Refusal
from vivactl.web.actions import ACTIONS
from vivactl.web.forms import receiver
from vivactl.web.guard import ASSETS, Guard, root_of, seal_of
from vivactl.web.latest import Latest
from vivactl.web.pages import Pages
from vivactl.web.site import Site
from vivactl.web.stream import Stream
from vivactl.web.task_page import TaskPage
from vivactl.web.transcript import download
from vivad.protocol.web import WebConfig


def application(config: WebConfig) -> ASGIApp:
    site = Site(root_of(config), seal_of(config))
    pages = Pages(site, Latest())
    routes = [
        Route("/", pages.overview),
        Route("/tasks", pages.tasks),
        Route("/tasks/{entry:path}", TaskPage(site).show),
        Route("/runs/{id}", download),
        Route("/new", pages.new_task),
        Route("/land", pages.landing),
        Route("/schedules", pages.schedules),
        Route("/spending", pages.spending),
        Route("/events", Stream(), methods=["GET"]),
        *(Route(f"/do/{name}", receiver(site, action), methods=["POST"]) for name, action in ACTIONS.items()),
    ]
    app = Starlette(
        routes=[Route(ASSETS + "{name}", site.asset), Mount(site.root, routes=routes)],
        middleware=[Middleware(GZipMiddleware, minimum_size=20_000, compresslevel=1)],
        exception_handlers={Refusal: site.refused, 404: site.refused},
    )
    return Guard(app, config, site.locked)
