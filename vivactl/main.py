"""`vivactl`."""

import gc
import os
import sys
from contextlib import suppress

_EXIT_CODES = {"USAGE": 2, "DAEMON_NOT_RUNNING": 3, "FORBIDDEN": 4}
_TRANSLATED = {"status", "report", "triage", "ui"}


def main() -> None:
    """Most of a command's time goes to imports, so they happen here, with the garbage collector off."""
    gc.disable()
    from vivactl.client import Refusal, follow_owners_language
    from vivactl.text import clean, print_json

    arguments = sys.argv[1:]
    if _TRANSLATED.intersection(arguments[:1]) and "--json" not in arguments:
        follow_owners_language()
    try:
        code = _run(arguments)
        sys.stdout.flush()
    except Refusal as refusal:
        print(clean(f"error: {refusal.code}: {refusal.message}\n{refusal.hint}"), file=sys.stderr)
        if "--json" in arguments:
            print_json({"error": {"code": refusal.code, "message": refusal.message, "hint": refusal.hint}})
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


def _run(arguments: list[str]) -> int:
    if arguments == ["mcp"] and "VIVA_SOCKET" in os.environ:
        from vivactl.mcp.run import serve

        gc.enable()
        serve()
        return 0
    # The most frequent command skips typer, whose import takes longer than all the rest of it.
    if arguments in (["status"], ["status", "--json"]):
        import json
        from types import SimpleNamespace

        from vivactl.client import call
        from vivactl.overview import print_status
        from vivactl.text import print_json

        sent = call("status")
        if arguments[1:]:
            print_json(sent)
        else:
            print_status(json.loads(json.dumps(sent), object_hook=lambda fields: SimpleNamespace(**fields)))
        return 0
    from vivactl.app import run

    gc.freeze()
    gc.enable()
    return run(arguments)
