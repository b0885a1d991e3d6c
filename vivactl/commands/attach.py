import subprocess
from pathlib import Path
from typing import Any

from vivactl.client import Refusal, call
from vivactl.commands import logs
from vivactl.declare import AsJson, RunId
from vivactl.text import print_json, say
from vivactl.workbench.terminals import Terminals, key_label, require_terminal
from vivad.protocol.address import home_folder
from vivad.protocol.execution import LogRequest
from vivad.terminals.tmux import unfit_terminal


def command(id: RunId, as_json: AsJson = False) -> None:
    """Join a live interactive run, follow a headless one, or reopen a finished one's session in a terminal."""
    execution = call("show", id=id)
    if not execution["settled"] and not execution["options"].get("interactive"):
        return logs.print_log(LogRequest(execution["id"]), follow=True, as_json=as_json)
    if not as_json:
        require_terminal("an interactive run")
    terminals = Terminals(Path(home_folder()))
    terminals.tmux.require()
    live = _live(execution)
    if (pane := terminals.reveal(live)) is None:
        raise Refusal("NOT_FOUND", f"the terminal of {live} has been closed", f"See `vivactl show {live}`.")
    if as_json:
        print_json({"execution_id": live, "socket": str(terminals.tmux.socket), "pane": pane})
    elif terminals.around_us:
        terminals.tmux.run(["switch-client", "-t", pane])
    else:
        _join(terminals, pane)
        say(f"{live}: {call('show', id=live)['verdict']}")
    return None


def _live(execution: dict[str, Any]) -> str:
    """The run to join: this one, its continuation in a terminal, or a new such continuation."""
    if not execution["settled"]:
        return str(execution["id"])
    for other in call("executions", task=execution["task_id"], status="running"):
        if other["continues"] == execution["id"] and other["options"].get("interactive"):
            return str(other["id"])
    answer = call("continue", id=execution["id"], interactive=True)
    if answer["execution_id"] is None:
        hint = f"It will start in the workbench. To call it off: `vivactl stop {answer['task_id']}`."
        raise Refusal("CONFLICT", f"the session is queued: {answer['waiting']}", hint)
    return str(answer["execution_id"])


def _join(terminals: Terminals, pane: str) -> None:
    """Until the owner leaves. A binding is the whole server's, so it passes the key on for any other client."""
    key, tmux = call("workbench.board")["key"], terminals.tmux
    notice = ["display-message", "-d", "3000", f" {key_label(key)} leaves, and the agent goes on"]
    leave = ["bind", "-n", key, "if", "-F", "#{m:* #{client_pid} *,#{@joined}}", "detach-client", "send-keys"]
    joined = ["set-option", "-agF", "@joined", " #{client_pid} "]
    argv = tmux.argv(leave, ["attach-session", "-t", pane], joined, notice)
    done = subprocess.run(argv, cwd=tmux.folder, env=tmux.environ, capture_output=True)
    if done.returncode and done.stderr:
        raise unfit_terminal(done.stderr)
