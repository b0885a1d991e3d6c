"""What a resumed session is told."""

from agents.recorded import result, says
from agents.replaying import emitting


def test_a_resumed_session_hears_why_its_last_run_was_no_success(viva):
    cli = viva.program("agent", "cat >prompt\n" + emitting(says("Done."), result(session_id="one")))
    worker = {"name": "agent", "reader": "claude", "command": str(cli), "args": [], "stdin": True}
    viva.catalog(workers=[worker | {"resume": ["{session}"]}], engines=[{"id": "agent", "tool": "agent"}])
    viva.member("ann", engine="agent")
    first = viva.finish("Work", to="ann", check="test -e mended")
    scratch = viva.home / "scratch" / first["task_id"]
    (scratch / "mended").touch()
    second = viva.wait(viva.call("continue", id=first["id"]))
    told = (scratch / "prompt").read_text()
    assert told.startswith("# Continue task") and "no success" in told and "`test -e mended` failed" in told
    assert second["success"] and viva.wait(viva.call("continue", id=second["id"]))["success"]
    told = (scratch / "prompt").read_text()
    assert told.startswith("# Continue task") and "no success" not in told
