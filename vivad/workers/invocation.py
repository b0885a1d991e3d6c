"""From an order to the arguments, variables and rules of a process."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from viva_supervisor.rules import Rule
from vivad.catalog.probe import locate
from vivad.catalog.records import Engine, Mode, Switch, Worker
from vivad.model.errors import VivaError
from vivad.workers.home import Home
from vivad.workers.keys import expand, keys, secret_values
from vivad.workers.order import Invocation, Order
from vivad.workers.owner import endpoint, login_fingerprint, login_paths, private_rules

__all__ = [
    "Invocation",
    "Order",
    "check",
    "endpoint",
    "invoke",
    "login_fingerprint",
    "login_paths",
    "private_rules",
    "secret_values",
]

# A session id comes from a run's own output, and must not pass for a flag or a path.
_SESSION_ID = re.compile(r"\w[\w.:-]{0,199}")
_ALWAYS_VISIBLE = ("/bin/", "/usr/")


def check(worker: Worker, engine: Engine, mode: Mode, sandboxed: bool, environ: Mapping[str, str]) -> None:
    """Refuse what cannot start, and change nothing."""
    locate(worker, environ.get("PATH", os.defpath))
    _access(worker, mode, sandboxed)
    keys(engine, environ)


def invoke(order: Order) -> Invocation:
    worker, engine = order.worker, order.engine
    program = locate(worker, order.environ.get("PATH", os.defpath))
    switches = [_access(worker, order.mode, order.sandboxed)]
    if not engine.personal:
        switches.append(worker.impersonal)
    if order.mcp and worker.mcp:
        switches.append(worker.mcp)
    flags = order.fill(_start_args(order) + [arg for switch in switches for arg in switch.args])
    flags += _model_args(worker, engine) + _cost_args(order)
    argv = [str(program), *flags, *engine.args, *_resume_args(order)]
    own_env = engine.env | keys(engine, order.environ)
    try:
        home = Home(order, switches)
    except OSError as error:
        message = f"the folders for worker {worker.name} could not be made: {error}"
        raise VivaError("UNAVAILABLE", message, "Check that path and the free space, then try again.") from None
    env = order.fill(worker.env | {name: value for switch in switches for name, value in switch.env.items()})
    writable = [Rule(expand(path, order.environ), "write") for path in worker.writable]
    return Invocation(
        argv=argv,
        env=env | own_env | home.env,
        stdin=order.prompt_file if worker.stdin and not order.interactive else None,
        rules=_install_rules(program) + writable + home.rules,
        secrets=list(dict.fromkeys(secret_values(engine, order.environ) + home.secrets)),
    )


def _access(worker: Worker, mode: Mode, sandboxed: bool) -> Switch:
    if mode == "write":
        return worker.write
    if sandboxed:
        return worker.read_only
    if worker.unconfined_read_only is None:
        raise VivaError(
            "UNAVAILABLE",
            f"worker {worker.name} has no read-only switch of its own, and the sandbox is off",
            "Turn the sandbox on, or run in write mode.",
        )
    return worker.unconfined_read_only


def _start_args(order: Order) -> list[str]:
    if not order.interactive:
        return order.worker.args
    if order.worker.interactive is None:
        raise _lacks(order.worker, "interactive", "run interactively")
    return order.worker.interactive


def _model_args(worker: Worker, engine: Engine) -> list[str]:
    """Without a flag the model is a label: the engine's `args` or `env` choose it."""
    flag = engine.model_flag or worker.model_flag
    return [flag, engine.model] if flag and engine.model else []


def _cost_args(order: Order) -> list[str]:
    # An engine's own prices mean that the CLI's figures do not apply to it.
    if order.max_cost is None or order.interactive or order.engine.prices or not order.worker.cost_flag:
        return []
    return [order.worker.cost_flag, f"{max(order.max_cost, 1e-6):f}"]


def _resume_args(order: Order) -> list[str]:
    if order.resume is None:
        return []
    if order.worker.resume is None:
        raise _lacks(order.worker, "resume", "resume a session")
    if not _SESSION_ID.fullmatch(order.resume):
        raise VivaError("INVALID", f"{order.resume[:80]!r} is not a session id", "Dispatch the task afresh.")
    return list(order.fill(order.worker.resume))


def _lacks(worker: Worker, field: str, wish: str) -> VivaError:
    hint = f"Give it `{field}` in config/workers.json in Viva's home."
    return VivaError("UNAVAILABLE", f"worker {worker.name} cannot {wish}", hint)


def _install_rules(program: Path) -> list[Rule]:
    """Keep the program runnable where it lies under a hidden folder, as in ~/.claude/local."""
    if str(program).startswith(_ALWAYS_VISIBLE):
        return []
    return [Rule(path, "read") for path in dict.fromkeys(map(_install, (program, program.resolve())))]


def _install(program: Path) -> Path:
    packages = [parent for parent in program.parents if parent.name == "node_modules"]
    if packages:
        return packages[-1]
    return program.parent if program.parent.name == "bin" else program
