from vivactl.client import LONG_PATIENCE, Client
from vivactl.derive import shown, takes
from vivactl.text import say
from vivad.model.language import retold, tr
from vivad.protocol.check import CHECK, CHECK_WAIT, AwaitedCheck, Recheck, Rechecked


def _print(check: Rechecked) -> None:
    at = tr(" at {commit}", commit=check.commit[:10]) if check.commit else ""
    ending = retold((check.conclusion or "").replace("_", " "))
    say(
        tr("The check `{command}`{at}: {ending}.", command=check.command, at=at, ending=ending),
        "green" if check.passed else "red",
    )
    if not check.passed:
        say(f"{check.output_tail}\n{tr('All its output: {path}', path=check.output_path)}".strip())
    say(tr("The task's result: {state}.", state=retold(check.result.state.replace("_", " "))))


@shown(_print, lambda check: bool(check.passed))
@takes(Recheck)
def command(args: Recheck) -> Rechecked:
    """Run a task's check again, and no agent. Exits 0 only if it passes.

    A pass mends a failed check on that commit, and a failure fails the task. A task with no check of its own gets the
    repository's as it is now. The integration then tries its own failures again too, so use this after mending
    something that is in no commit.

    The integration runs the repository's check and each task's own, but for one that had more access than the others or
    spans several repositories. A task's own counts against the base only if it passed where the task started. The
    checkout has submodules and what .worktreeinclude names, and no git filter but LFS runs. If your branch and the
    remote's have parted, the base is their merge, or yours alone if they conflict.

    It starts by itself once tasks stop moving, takes a slot of max_running, and shows in `status`. A paused queue
    starts none, and `stop --all` ends it until a task moves again. `wait` waits for it, and --after does not.

    It merges each task after those that it builds on, and takes only one of a task's variants. For a task that failed
    its own check, it tries only the base. A closed task is not proven.
    """
    with Client(patience=LONG_PATIENCE) as client:
        check = client.ask(CHECK, args)
        while check.conclusion is None:
            check = client.ask(CHECK_WAIT, AwaitedCheck(check.id))
    return check
