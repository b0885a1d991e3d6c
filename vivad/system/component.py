"""A long-lived object that the wiring builds."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False)
def component(cls: type[T]) -> type[T]:
    """Its fields name what it needs. It has no repr, which would spell out the whole daemon, secrets included."""
    return dataclass(eq=False, repr=False)(cls)
