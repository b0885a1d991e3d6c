"""Steering and housekeeping from the sidebar, at 80×24."""

from rich.style import Style

from support.harness import make_repository, until
from vivactl.workbench.lines import about, agent_lines
from vivactl.workbench.rows import strip
from vivad.model.record import stamp
from vivad.protocol.workbench import Agent


def test_it_opens_on_the_workspace_in_use_and_keeps_a_new_run_in_sight(viva, terminal, repo, tmp_path):
    viva.call("repo.add", path=str(repo))
    viva.call("workspace.add", name="个人")
    viva.call("project.add", name="diary", repo=[str(make_repository(tmp_path / "diary"))], workspace="个人")
    viva.call("workbench.remember", choices={"path": str(repo)})
    viva.call("workspace.use", id="个人")
    viva.finish("true first")
    terminal.open()
    terminal.see("个人 ▾", "diary", "true first")
    for number in range(12):
        viva.finish(f"true {number}")
    terminal.see("true 11")
    viva.run("sleep 600 # live")
    terminal.see("● dev sleep 600")
    assert [each["name"] for each in viva.call("workspace.list") if each["current"]] == ["个人"]


def test_the_owners_keys_attach_interrupt_and_rename(viva, terminal, tmp_path):
    (shot := tmp_path / "a shot.png").touch()
    viva.call("config.set", key="workbench_keys", value="n=N M=ctrl+e")
    terminal.open()
    terminal.see("N task")
    terminal.type("Nsleep 600\t\t\t\t\t\t")
    terminal.paste(f"'{shot}'")
    terminal.see("Attach", "shot.png")  # a long path wraps at its space
    terminal.press("Enter")
    terminal.see("● dev sleep 600")
    (task,) = viva.call("task.list")
    assert viva.call("task.show", id=task["id"])["attachments"][0].endswith(shot.name)
    terminal.type("\tcecho steered\t\t ")
    terminal.see("now: interrupt it")
    terminal.press("Enter")
    until(lambda: [each["status"] for each in viva.call("executions")] == ["completed", "stopped"])
    terminal.press("C-e")
    terminal.see("r rename")
    terminal.type("r")
    terminal.see("Rename dev")
    terminal.enter("ada")
    until(lambda: viva.call("member.list")[0]["name"] == "ada")
    terminal.see("x retire", "ada")
    terminal.type("x")
    terminal.see("y retire")
    terminal.type("y")
    until(lambda: not viva.call("member.list"))


def test_a_narrow_row_gives_its_room_to_the_title():
    agent = Agent(
        id="x",
        task_id="t",
        member="developer",
        title="Fix the login",
        standing="ended",
        state="done",
        since=stamp(),
        cost_usd=12.34,
    )
    assert "Fix the" in strip(agent_lines(agent, False)[0], 29, Style()).text
    assert "12.34" in str(about(agent))
