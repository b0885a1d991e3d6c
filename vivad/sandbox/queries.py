"""What a confinement takes from the database."""

from vivad.model.places import Repository
from vivad.store.store import Store


def registered(store: Store, path: str) -> Repository | None:
    return store[Repository].first("path = ?", path)
