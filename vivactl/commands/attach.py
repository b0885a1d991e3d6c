import subprocess
from pathlib import Path

from vivactl.client import Refusal, ask
from vivactl.commands import logs
from vivactl.derive import AsJson, takes
from vivactl.text import print_json, say
from vivactl.workbench.terminals import Terminals, key_label, require_terminal
from vivad.model.home_paths import home_folder
from vivad.protocol.command import OneRun
from vivad.protocol.execution import LIST, SHOW, ExecutionFilter, ExecutionView, LogRequest
from vivad.protocol.run import CONTINUE, Continuation
from vivad.protocol.tmux import unfit_terminal
from vivad.protocol.workbench import BOARD, Board


@takes(OneRun)
def command(args: OneRun, as_json: AsJson = False) -> None:
    """Join a live interactive run, follow a headless one, or reopen a finished one's session in a terminal.

    Ctrl-] leaves it running. With --json it prints the execution, tmux socket and pane in place of joining.

    `deliver` and `land TASK` first end an interactive run that has fallen silent and has no open question. That is no
    failure: its check runs, and this command reopens its session.

    An interactive run is its worktree's one writer, so a second write run waits. When it ends, its pane keeps its text,
    which also becomes its log. If a finished run has no session, the new one's brief tells of the earlier runs.
    """
    execution = ask(SHOW, args)
    if not execution.settled and not execution.options.interactive:
        return logs.print_log(LogRequest(execution.id), follow=True, as_json=as_json)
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
        say(f"{live}: {ask(SHOW, OneRun(live)).verdict}")
    return None


def _live(execution: ExecutionView) -> str:
    """The run to join: this one, its continuation in a terminal, or a new such continuation."""
    if not execution.settled:
        return execution.id
    for other in ask(LIST, ExecutionFilter(task=execution.task_id, status="running")):
        if other.continues == execution.id and other.options.interactive:
            return other.id
    answer = ask(CONTINUE, Continuation(execution.id, interactive=True))
    if answer.execution_id is None:
        hint = f"It will start in the workbench. To call it off: `vivactl stop {answer.task_id}`."
        raise Refusal("CONFLICT", f"the session is queued: {answer.waiting}", hint)
    return answer.execution_id


def _join(terminals: Terminals, pane: str) -> None:
    """Until the owner leaves. A binding is the whole server's, so it passes the key on for any other client."""
    key, tmux = (ask(BOARD) or Board()).key, terminals.tmux
    notice = ["display-message", "-d", "3000", f" {key_label(key)} leaves, and the agent goes on"]
    leave = ["bind", "-n", key, "if", "-F", "#{m:* #{client_pid} *,#{@joined}}", "detach-client", "send-keys"]
    joined = ["set-option", "-agF", "@joined", " #{client_pid} "]
    argv = tmux.argv(leave, ["attach-session", "-t", pane], joined, notice)
    done = subprocess.run(argv, cwd=tmux.folder, env=tmux.environ, capture_output=True)
    if done.returncode and done.stderr:
        raise unfit_terminal(done.stderr)
