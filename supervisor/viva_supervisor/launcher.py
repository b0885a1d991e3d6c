"""The command line that runs a job under `launcher.sh`, and what must be in its folder first."""

import os
import shlex
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from viva_supervisor.fence import announce
from viva_supervisor.job import OUTPUT, Job
from viva_supervisor.marks import mark
from viva_supervisor.rules import Rule
from viva_supervisor.sandbox import confined
from viva_supervisor.system import boot_id
from viva_supervisor.temporary import make_temporary, temporary_variables

ENVIRONMENT = "environment"

# Passed as text, so that an upgrade cannot change the script under a running launcher. Comments would clutter `ps`.
_SCRIPT = "\n".join(
    line
    for line in map(str.strip, Path(__file__).with_suffix(".sh").read_text().splitlines())
    if line and not line.startswith("#")
)


def launcher_argv(job: Job, interactive: bool = False) -> list[str]:
    """Prepare the job's folder, and return the command that runs the job.

    An interactive one must be the only command of a terminal's session, such as a tmux pane: input that the job
    fakes there then has no other reader. It waits for its environment, which `Supervisor.await_claim` hands over.
    """
    sandbox = "none" if job.rules is None else job.platform.sandbox
    os.close(os.open(f"{job.folder}/{OUTPUT}", os.O_WRONLY | os.O_CREAT, 0o600))
    temporary = make_temporary(job.folder, mounted=sandbox == "bubblewrap")
    command = job.argv
    if job.rules is not None:
        rules = [*job.rules, *(Rule(socket, "read") for socket in job.sockets)]
        command = confined(job, rules, temporary, interactive)
    blocks = 0 if interactive else max(1, -(-job.output_limit // 512))
    settings = [
        str(job.folder),
        boot_id(),
        sandbox,
        str(mark(job.folder, 0)),
        str(blocks),
        _tool("cat"),
        _tool("sleep"),
    ]
    variables = temporary_variables("/tmp" if sandbox == "bubblewrap" else temporary, job.platform.macos)
    opening = _exported(variables) + (announce(job.fence, sandbox) if job.fence else "")
    argv = [job.platform.shell, "-c", opening + _SCRIPT, "viva-run", *settings, *command]
    return _for_terminal(job, argv) if interactive else argv


def launcher_cwd(job: Job) -> Path:
    """Not the job's where it can be helped: the launcher is unconfined, and an empty entry in LD_LIBRARY_PATH would
    have it load the libraries that an earlier job left there."""
    return Path("/") if job.rules is not None and job.platform.mounts else job.cwd


def exports(env: Mapping[str, str]) -> bytes:
    """An environment as an interactive launcher reads it. The terminal's type and TMPDIR are the launcher's to say."""
    names = (name for name in env if name.isascii() and name.isidentifier() and name not in ("TERM", "TMPDIR"))
    return os.fsencode(_exported({name: env[name] for name in names}) + "_v_whole=1\n")


def _exported(env: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())


def _for_terminal(job: Job, argv: list[str]) -> list[str]:
    """Go through a script: tmux limits a command's length, and the pane's own environment must not get in."""
    os.mkfifo(job.folder / ENVIRONMENT, 0o600)
    script = job.folder / "launch"
    start = f'exec {shlex.quote(_tool("env"))} -i TERM="$TERM" {shlex.join(argv)}'
    script.write_bytes(os.fsencode(f"cd {shlex.quote(str(launcher_cwd(job)))} && {start}\n"))
    return ["/bin/sh", str(script)]


@cache
def _tool(name: str) -> str:
    """These run unconfined, so the job's PATH must not choose them."""
    return shutil.which(name, path=os.defpath) or shutil.which(name) or f"/bin/{name}"
