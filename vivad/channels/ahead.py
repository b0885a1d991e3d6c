"""While the web view is on, git is asked about finished work before the owner opens the page."""

import asyncio
from contextlib import suppress
from contextvars import Context

from vivad.channels.channels import Channels
from vivad.model.errors import VivaError
from vivad.protocol.web import WEB
from vivad.report.building import Reports, start_of
from vivad.system.background import Background
from vivad.system.component import component


@component
class LookingAhead:
    """The first look at a branch starts git five times, and later ones not at all."""

    reports: Reports
    channels: Channels
    background: Background

    def __post_init__(self) -> None:
        self._due = False
        self._turn = asyncio.Lock()

    def soon(self, _: object = None) -> None:
        if WEB.name in self.channels.running and not self._due:
            self._due = True
            Context().run(self.background.spawn, self._look())  # The caller's context may keep git's answers.

    async def _look(self) -> None:
        async with self._turn:
            self._due = False
            with suppress(VivaError, OSError):  # The page will say so.
                await self.reports.build(start_of(None), carry_over=True, look="news")
