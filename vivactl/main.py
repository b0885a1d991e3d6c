"""`vivactl`."""

import gc
import os
import sys
from contextlib import suppress

from vivactl.daily import EXAMPLES

_EXIT_CODES = {"USAGE": 2, "DAEMON_NOT_RUNNING": 3, "MACHINE_UNREACHABLE": 3, "FORBIDDEN": 4}
_TRANSLATED = {*EXAMPLES, "init", "repo", "config", "wait", "check", "approve", "ui", "pool"}


def main() -> None:
    """Most of a command's time goes to imports, so they happen here, with the garbage collector off."""
    gc.disable()
    from vivactl.client import Refusal
    from vivactl.text import clean, name_machine, pasteable, print_json
    from vivad.model.errors import VivaError
    from vivad.model.language import retold

    arguments = sys.argv[1:]
    # Neither goes on to a daemon or a terminal that this starts.
    #: $VIVA_MACHINE: The machine to drive, as with `--machine`.
    #: $VIVA_KNOWN_AS: Set by `--machine` for a command that it runs there: the name to use in suggested commands.
    machine, known_as = os.environ.pop("VIVA_MACHINE", None), os.environ.pop("VIVA_KNOWN_AS", None)
    name_machine(known_as)
    try:
        code = _run(arguments, machine)
        sys.stdout.flush()
    except (Refusal, VivaError) as refusal:
        hint = pasteable(retold(refusal.hint)) if known_as else retold(refusal.hint)
        print(clean(f"error: {refusal.code}: {retold(refusal.message)}\n{hint}"), file=sys.stderr)
        if "--json" in arguments:
            print_json({"error": {"code": refusal.code, "message": refusal.message, "hint": hint}})
        code = _EXIT_CODES.get(refusal.code, 1)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    except KeyboardInterrupt:
        code = 130
    # Python's clean-up takes longer than most commands' own work.
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(code)


def _run(arguments: list[str], default_machine: str | None) -> int:
    from vivactl.client import follow_owners_language

    machine = None
    if default_machine or (arguments and arguments[0].startswith("--machine")):
        from vivactl.machines.choice import take_choice, turn_to

        machine = take_choice(arguments, default_machine)
    if _TRANSLATED.intersection(arguments[:1]) and "--json" not in arguments and "VIVA_SOCKET" not in os.environ:
        follow_owners_language()
    if machine and (code := turn_to(machine, arguments)) is not None:
        return code
    if arguments == ["mcp"] and "VIVA_SOCKET" in os.environ:
        from vivactl.mcp.run import serve

        gc.enable()
        serve()
        return 0
    # The most frequent command skips typer, whose import takes longer than all the rest of it.
    if arguments in (["status"], ["status", "--json"]):
        return _status(as_json=bool(arguments[1:]))
    from vivactl.app import run

    gc.freeze()
    gc.enable()
    return run(arguments)


def _status(as_json: bool) -> int:
    import json
    from types import SimpleNamespace

    from vivactl.client import call, covers_machines, unknown_form
    from vivactl.overview import print_status
    from vivactl.text import print_json

    def show(sent: object, machine: str | None = None) -> None:
        try:
            if not as_json:
                print_status(json.loads(json.dumps(sent), object_hook=lambda fields: SimpleNamespace(**fields)))
        except AttributeError as error:
            raise unknown_form("status", f"it has no `{error.name}`") from None

    if covers_machines():
        from vivactl.machines.everywhere import show_all

        return show_all("status", {}, as_json, show)
    (print_json if as_json else show)(call("status"))
    return 0
