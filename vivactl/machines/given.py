"""What the owner has given another machine. What it says of paths, branches and pull requests counts only for these."""

import os
from contextlib import suppress

import msgspec

from vivad.model.origin import TakenPull


class Given(msgspec.Struct):
    """Of one repository."""

    sent: list[str] = []  # branches
    worked_for: list[str] = []  # by --branch, so that they may be pushed to
    pulls: dict[int, TakenPull] = {}


def read_given(folder: str) -> dict[str, Given]:
    """By repository."""
    with suppress(FileNotFoundError, msgspec.DecodeError), open(os.path.join(folder, "given.json"), "rb") as file:
        return msgspec.json.decode(file.read(), type=dict[str, Given])
    return {}


def write_given(folder: str, origin: str, given: Given) -> None:
    with open(draft := os.path.join(folder, "given.new"), "wb") as file:
        file.write(msgspec.json.encode(read_given(folder) | {origin: given}))
    os.replace(draft, os.path.join(folder, "given.json"))
