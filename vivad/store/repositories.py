"""A registered repository, which features of every layer look up."""

from vivad.model.places import Repository
from vivad.store.store import Store


def repository_at(store: Store, path: str) -> Repository | None:
    return store[Repository].first("path = ?", path)
