"""From an order to the arguments, variables and rules of a process."""

import glob
import os
from collections.abc import Mapping

from msgspec.structs import replace

from viva_supervisor.rules import Rule
from vivad.agents.acp.turn import Turn
from vivad.agents.catalog.cli_setup import Switch
from vivad.agents.catalog.probe import locate
from vivad.agents.catalog.records import Engine, Worker
from vivad.agents.workers.home import CliHome
from vivad.agents.workers.identity import pin, separate
from vivad.agents.workers.keys import expand, keys, secret_values
from vivad.agents.workers.named import command_rules
from vivad.agents.workers.order import Invocation, Order
from vivad.agents.workers.owner import saved_secrets
from vivad.agents.workers.redirects import guard
from vivad.model.errors import VivaError
from vivad.model.execution import SESSION_ID
from vivad.model.language import english
from vivad.model.team import Mode


def check(worker: Worker, engine: Engine, mode: Mode, sandboxed: bool, environ: Mapping[str, str]) -> None:
    """Refuse what cannot start, and change nothing."""
    locate(worker, environ.get("PATH", os.defpath))
    _access(worker, mode, sandboxed)
    keys(engine, environ)
    separate(worker, engine, environ)


def invoke(order: Order) -> Invocation:
    separated = separate(order.worker, order.engine, order.environ)
    order = replace(order, worker=separated.worker)
    worker, engine = order.worker, order.engine
    path = order.environ.get("PATH", os.defpath)
    program = locate(worker, path)
    own_env = separated.env | engine.env | keys(engine, order.environ)
    own_env |= guard(order, separated, worker.env | own_env)
    switches = [*_switches(order, own_env), pin(separated, own_env)]
    flags = order.fill(_start_args(order) + [arg for switch in switches for arg in switch.args])
    flags += _model_args(worker, engine) + _cost_args(order)
    argv = [str(program), *flags, *engine.args, *_resume_args(order)]
    try:
        home = CliHome(order, switches)
    except (OSError, TypeError) as error:  # TOML has no null
        message = f"the folders for worker {worker.name} could not be made: {error}"
        raise VivaError("UNAVAILABLE", message, "Check that path and the free space, then try again.") from None
    env = order.fill(worker.env | {name: value for switch in switches for name, value in switch.env.items()})
    env |= own_env
    named = [*worker.args, *engine.args, *worker.env.values(), *engine.env.values()]
    rules = command_rules(program, named, env.get("PATH", path), order.environ)
    rules += [Rule(expand(file, order.environ), "read") for file in worker.readable]
    if engine.personal or order.interactive:  # several CLIs share these
        rules.append(Rule(expand("~/.agents/skills", order.environ), "read"))
    rules += [Rule(expand(folder, order.environ), "write") for folder in worker.writable]
    return Invocation(
        argv=_turn(order).command(argv) if worker.speaks_acp and not order.interactive else argv,
        env=env | home.env,
        stdin=order.prompt_file if worker.stdin and not order.interactive else None,
        rules=rules + home.rules,
        secrets=secret_values(engine, order.environ) + saved_secrets(worker, engine, order.environ) + home.secrets,
    )


def _turn(order: Order) -> Turn:
    return Turn(
        prompt_file=str(order.prompt_file),
        cwd=str(order.cwd),
        session=order.resume,
        model=None if _model_args(order.worker, order.engine) else order.engine.model,
        mcp=order.mcp,
        may_write=order.mode == "write" or order.sandboxed,
        errors_as_answers=order.worker.errors_as_answers,
        failed_answers=order.worker.failed_answers,
        error_log=order.fill(order.worker.error_log, home=glob.escape(str(order.home)), session="{session}"),
    )


def _switches(order: Order, own_env: dict[str, str]) -> list[Switch]:
    worker = order.worker
    switches = [_access(worker, order.mode, order.sandboxed)]
    if order.sandboxed and order.mode == "read_only":
        switches += [switch for name, switch in worker.read_only_with.items() if os.path.isdir(order.cwd / name)]
    if not order.engine.personal:
        switches.append(worker.impersonal)
    if order.mcp and worker.mcp:
        switches.append(worker.mcp)
    if order.resume:
        switches.append(Switch(env=worker.resume_env))
    for name, switch in worker.keyed.items():
        if key := own_env.get(name):  # Claude Code knows an approved key by its last 20 characters
            switches.append(replace(switch, settings=order.fill(switch.settings, key_end=key[-20:])))
    return switches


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
        raise _lacks(order.worker, "interactive", english("run interactively"))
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
    if not order.worker.resumes:
        raise _lacks(order.worker, "resume", "resume a session")
    if not SESSION_ID.fullmatch(order.resume):
        raise VivaError("INVALID", f"{order.resume[:80]!r} is not a session id", "Dispatch the task afresh.")
    return list(order.fill(order.worker.resume or []))


def _lacks(worker: Worker, field: str, wish: str) -> VivaError:
    hint = f"Give it `{field}` in config/workers.json in Viva's home."
    return VivaError("UNAVAILABLE", f"worker {worker.name} cannot {wish}", hint)
