"""The one authority check. Every command passes it, and it is closed by default."""

import inspect
from typing import Any, get_args

import msgspec

from vivad.api.call import Call, ChannelCaller, Owner
from vivad.api.command import Handler
from vivad.model.errors import VivaError, is_shortage
from vivad.model.execution import Execution
from vivad.model.grant import forbidden
from vivad.model.language import english
from vivad.model.options import Action
from vivad.policy.grants import Grants
from vivad.protocol.channel import Channel
from vivad.protocol.command import Command
from vivad.protocol.events import AuthorityRefused, HandOverRefused
from vivad.runs.runs import Runs
from vivad.store.store import Store
from vivad.system.component import component

JOURNALLED_REFUSALS = 100


@component
class Gate:
    store: Store
    grants: Grants
    runs: Runs

    async def perform(self, call: Call, handler: Handler, given: dict[str, Any]) -> object:
        command, function = handler
        try:
            self.authorize(call, command, given)
            args = convert(given, command.arguments, command.name)
            if inspect.iscoroutinefunction(function):
                return await function(call, args)
            return call.commit(lambda: function(call, args)) if command.changes else function(call, args)
        except VivaError as error:
            if error.code == "FORBIDDEN":
                self._record_refusal(call, command, given, error)
                if call.grant and (others := self.grants.other_grants(call.own, call.grant)):
                    error.hint = f"This member holds other grants; pick one with --grant: {', '.join(others)}."
            elif call.run and command.needs == "dispatch" and not is_shortage(error):
                self._record_refusal(call, command, given, error)  # The run may still say that all is done.
            raise

    def authorize(self, call: Call, command: Command[Any, Any], given: dict[str, Any]) -> None:
        """Refuse, or leave in `call.grant` what an execution spends."""
        if isinstance(call.caller, ChannelCaller):
            _refuse_beyond(call.caller.channel, command, given)
            return
        if isinstance(call.caller, Owner):
            if command.needs == "execution":
                raise VivaError("INVALID", f"`{command.name}` is for use inside a run", "See `vivactl --help`.")
            return
        if command.needs == "owner":
            hint = (
                "No grant includes it. `vivactl task show $VIVA_TASK` shows your work; `vivactl ask` reaches the owner."
            )
            raise forbidden(english(f"`{command.name}` is the owner's alone"), hint)
        if call.own.status != "running" and (command.changes or command.needs != "anyone"):
            raise forbidden(
                english(f"execution {call.own.id} is {call.own.status}"), english("Its authority ended with it.")
            )
        if command.needs in get_args(Action):
            call.grant = self.grants.spendable(call.own, command.needs, given.get("grant"))
        if command.also:
            self.grants.spendable(call.own, command.also, given.get("grant"))
        refuse_owners_options(call, command.owners_options, given)

    def _record_refusal(self, call: Call, command: Command[Any, Any], given: dict[str, Any], error: VivaError) -> None:
        caller: Execution | None = call.run
        with self.store.transaction(call.actor):
            if caller:
                self.runs.update(caller, refusals=caller.refusals + 1)
            if not caller or caller.refusals <= JOURNALLED_REFUSALS:
                attempted = {"command": command.name, "args": _abridged(given)}
                event = AuthorityRefused if error.code == "FORBIDDEN" else HandOverRefused
                self.store.journal.append(event(reason=error.message, attempted=attempted), caller)


def _refuse_beyond(channel: Channel[Any], command: Command[Any, Any], given: dict[str, Any]) -> None:
    hint = "Use `vivactl` in a terminal."
    if command not in channel.may:
        raise forbidden(f"{channel.name} may not ask for `{command.name}`", hint)
    if beyond := sorted(given.keys() - channel.may[command]):
        raise forbidden(f"{channel.name} may not give {', '.join(beyond):.200}", hint)


def refuse_owners_options(call: Call, names: frozenset[str], given: dict[str, Any]) -> None:
    if call.run and (used := sorted(name for name in names & given.keys() if given[name] not in (None, False, [], {}))):
        raise forbidden(
            english(f"only the owner may give {', '.join(used)}"), english("Leave that out, or ask with `vivactl ask`.")
        )


def convert(given: object, arguments: type[Any], where: str) -> Any:
    try:
        return msgspec.convert(given, arguments)
    except msgspec.ValidationError as error:
        cause = str(error).replace("at `$.", "in `")[:300]
        hint = "Correct that argument; `--help` lists them."
        if "`allow[" in cause or "`actions[" in cause:
            hint = f"Only {', '.join(get_args(Action))} can be granted."
        raise VivaError("INVALID", f"{where}: {cause}", hint) from None


def _abridged(given: dict[str, Any]) -> dict[str, object]:
    """The arguments are unchecked here, so they may be of any size. The values of variables stay out."""
    names = [name for name in given if name != "env" and name.isidentifier()][:40]
    return {name[:40]: given[name] if len(repr(given[name])) < 4000 else "(too long)" for name in names}
