"""Applies `advance` to the one copy of a run that the daemon holds."""

from vivad.model.life import Effect, Event, R, advance
from vivad.store.store import Store


def transition(store: Store, run: R, event: Event) -> list[Effect]:
    """In the open transaction, with which the change is undone. The caller carries out the effects."""
    after, effects = advance(run, event)
    if after is not run:
        changes = {
            name: new for name in run.__struct_fields__ if (new := getattr(after, name)) is not getattr(run, name)
        }
        store[type(run)].update(run, **changes | {"phase": after.phase})
    return effects


def note(run: R, event: Event) -> list[Effect]:
    """For a phase that the next daemon finds again by itself. It costs no commit: the next change stores it."""
    after, effects = advance(run, event)
    run.phase = after.phase
    return effects
