import asyncio
from contextlib import closing
from dataclasses import FrozenInstanceError

import msgspec
import pytest

from viva_supervisor import Rule
from viva_supervisor.platform import NATIVE
from vivad.agents.catalog.files import Catalogs
from vivad.model.home import Home
from vivad.model.options import RunOptions
from vivad.model.work import WorkLocation
from vivad.sandbox.fences import Fences
from vivad.sandbox.mirrors import Mirrors
from vivad.sandbox.passed import PassedValues
from vivad.sandbox.proxy import ProxyProcess
from vivad.sandbox.spec import Sandboxes
from vivad.store.database import open_database
from vivad.store.store import Store


def test_a_confinement_is_one_fixed_value_that_shows_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    home, environ = Home(tmp_path / "viva"), {"PATH": "/usr/bin", "HOME": str(tmp_path), "OWNERS_TOKEN": "x"}
    home.create()
    work, files, docs = (tmp_path / name for name in ("work", "files", "docs"))
    files.mkdir()

    async def build(store):
        fences = Fences(store, Mirrors(environ), ProxyProcess(home, environ), NATIVE)
        sandboxes = Sandboxes(
            store, home, environ, Catalogs(home.config), fences, PassedValues(store, home, environ), NATIVE
        )
        return await sandboxes.spec_for(
            WorkLocation("scratch", str(work), None, "write"),
            [],
            RunOptions(allow_socket=["/srv/db.sock"]),
            files=files,
            sandboxed=True,
            extra_rules=[Rule(docs, "read")],
            variables={"API_KEY": "hunter2"},
            first_on_path=files,
        )

    with closing(open_database(home)) as db:
        spec = asyncio.run(build(Store(db)))
    view = spec.view()
    assert [view.paths[str(path)] for path in (work, files, docs, home.path)] == ["write", "read", "read", "hide"]
    assert view.sockets == ["/srv/db.sock"] and "API_KEY" in view.env and "OWNERS_TOKEN" not in view.env
    assert (spec.env["API_KEY"], spec.env["PATH"]) == ("hunter2", f"{files}:/usr/bin")
    assert "hunter2" not in repr(spec) + msgspec.json.encode(view).decode()
    with pytest.raises(FrozenInstanceError):
        spec.rules += (Rule(tmp_path, "write"),)
    with pytest.raises(TypeError):
        spec.env["MORE"] = "1"
