"""What an order says of paths."""

import asyncio
from unittest.mock import AsyncMock, Mock

from vivad.model.execution import Authority, EngineUsed, Execution, Request, RunSpec
from vivad.model.home import Home
from vivad.model.options import RunOptions
from vivad.model.work import WorkLocation
from vivad.pool.orders import Orders, Paths


def test_a_triggers_payload_is_named_by_its_path_on_the_other_machine(tmp_path, monkeypatch):
    home = Home(tmp_path)
    run = Execution(
        **dict.fromkeys(("id", "task_id", "member_id", "role", "tool", "sandbox", "dispatch_id", "account"), "x"),
        engine=EngineUsed("shell", None),
        work_location=WorkLocation("scratch", "/work", None, "write"),
        authority=Authority(),
        spec=RunSpec(member_id="x", mode="write", options=RunOptions(), request=Request("schedule", "s")),
        output_path=str(home.runs / "x/output.log"),
        started_at="then",
        variables={"VIVA_PAYLOAD": str(home.runs / "x/files/payload.json"), "VIVA_EVENT": "push"},
    )
    monkeypatch.setattr(Orders, "_hosts", AsyncMock(return_value=[]))
    order = Orders(Mock(), home, Mock())._order("x", run, Paths(home, "/there", "x", run), "true", Mock())
    variables = asyncio.run(order).execution.variables
    assert variables == {"VIVA_PAYLOAD": "/there/runs/x/files/payload.json", "VIVA_EVENT": "push"}
