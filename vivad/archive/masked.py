"""A command in which an export masked a secret is another command, and does not run in the new home."""

import msgspec

from vivad.archive import queries
from vivad.model.errors import VivaError
from vivad.model.redaction import MASK
from vivad.runs.plan import Plan
from vivad.store.store import Store
from vivad.system.component import component

_CAUSE = "had a secret masked when its home was exported"
_REFUSAL = f"echo 'Not run: this command {_CAUSE}. Set it again.' >&2; exit 1\n"


def disarmed(command: str) -> str:
    """Whoever runs it, it only says why not. The owner can still read what it was."""
    return command if command.startswith(_REFUSAL) else _REFUSAL + command


@component
class MaskGuard:
    """For text that is a command only on some workers, and so that no agent works towards a check that cannot pass."""

    store: Store

    async def guard_launch(self, plan: Plan) -> None:
        options, worker, engine = plan.dispatch.options, plan.assignee.worker, plan.assignee.engine
        texts = {
            "its command": (options.prompt or plan.task.intent) if worker.prompt == "text" else "",
            "its check": options.check or "",
            f"the worker {worker.name}": msgspec.json.encode(worker).decode(),
            f"the engine {engine.id}": msgspec.json.encode(engine).decode(),
        }
        for what, text in texts.items():
            if MASK in text and queries.was_imported(self.store):
                raise VivaError("INVALID", f"{what} {_CAUSE}", f"Give it again, with the secret in place of {MASK}.")
