"""The lists from which a run's surroundings are made."""

import json
from collections.abc import Iterator
from inspect import getdoc
from pathlib import Path

import viva_proxy
from reference.comments import ROOT, described, explanation
from reference.markdown import code, table
from viva_supervisor import seatbelt
from vivad.agents.workers import aws
from vivad.sandbox import tool_settings, toolchains
from vivad.sandbox.fences import Fences
from vivad.system import environment


def page() -> Iterator[str]:
    groups = json.loads((ROOT / "config/hosts.json").read_text("utf-8"))
    yield "# What a run is given"
    yield "[Security](../security.md) has the rules."
    yield "`vivactl show RUN --allowed` prints all that one run was allowed, for as long as its log is kept."
    yield from ("## Toolchains", getdoc(toolchains.Toolchains))
    yield f"These variables name further ones, and several also have a usual place: {code(*toolchains.NAMED)}."
    yield from ("## Settings", described(tool_settings, every=False)["_FILES"], code(*tool_settings._FILES))
    yield "## Variables"
    yield f"A run gets its engine's `env` and these of the daemon's: {code(*environment._INHERITED)}."
    yield f"It gets these unless they hold a login: {code(*environment.MIRRORS)}."
    yield from ("## Caches", described(environment, every=False)["_CACHES"], code(*environment.caches(Path())))
    yield from ("## Hosts", getdoc(Fences))
    yield table(["Group", "Hosts"], ((code(name), ", ".join(map(code, hosts))) for name, hosts in groups.items()))
    yield from ("## The proxy", explanation(viva_proxy))
    yield from ("## AWS", explanation(aws))
    yield from ("## On macOS", "None of this has run on a Mac.", explanation(seatbelt))
