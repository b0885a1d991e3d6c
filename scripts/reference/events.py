"""Each type of event, with its data."""

from collections.abc import Iterator

from msgspec import inspect

from reference.markdown import code, kind_of, table
from reference.structs import field_table
from vivad.protocol import events
from vivad.protocol.journal import EventView


def _row(event: type[events.EventData]) -> tuple[str, str]:
    info = inspect.type_info(event)
    assert isinstance(info, inspect.StructType)
    fields = (f"`{it.encode_name}` ({kind_of(it.type)}{', may be absent' * (not it.required)})" for it in info.fields)
    return code(event.type()), ", ".join(fields)


def page() -> Iterator[str]:
    kinds = (it for it in vars(events).values() if isinstance(it, type) and issubclass(it, events.EventData))
    yield "# Events"
    yield "`vivactl events` reads the journal. Every event has these fields."
    yield field_table(EventView, defaults=False)
    yield table(["`type`", "`data`"], sorted(_row(it) for it in kinds if it.__struct_config__.tag))
