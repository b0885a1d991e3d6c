"""From rules as they were given to the real places where access changes. Both sandboxes start from this."""

import os
import stat
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from viva_supervisor.rules import Access, Rule


class Place(NamedTuple):
    path: str  # with no link in it; the root is ""
    kind: Literal["folder", "file", "missing"]
    links: tuple[tuple[str, str], ...] = ()  # those that led here: where each is, and what it says


class Layout:
    def __init__(self, rules: Iterable[Rule], base: Mapping[str, Access], keep_missing: bool) -> None:
        self._base = base
        self._known = {"": Place("", "folder")}
        found, mounted, replaced = [], set(), set()
        for path, access, source in rules:
            if keep_missing or os.access(path, os.F_OK):
                place = self._resolve(str(path).rstrip("/"))
                # The null device is where people point a hook folder or a setting to be rid of it.
                if place.path != os.devnull and (keep_missing or place.kind != "missing"):
                    found.append((place, access))
                    if source or access == "private":
                        mounted.add(place.path)
                    if source:
                        replaced.add(place.path)
        mounted |= {place.path for place, _ in found if place.path.rpartition("/")[0] in replaced}
        self._access = {place.path: access for place, access in found}
        # A link in a writable place may have been planted by an earlier run, to have its target opened up.
        self._rules = [
            (place, access)
            for place, access in found
            if access in ("hide", "private") or all(self.around(link) != "write" for link, _ in place.links)
        ]
        self._access = {place.path: access for place, access in self._rules}
        places = {place.path: place for place, _ in self._rules}
        # The rules that differ from their surroundings, outermost first.
        self.changes: list[tuple[Place, Access]] = [
            (places[path], access)
            for path, access in sorted(self._access.items())
            if access != (base.get(path) or self.around(path)) or (path in mounted and path not in base)
        ]

    def around(self, path: str) -> Access:
        """What holds for the folder that this path is in."""
        for parent in parents(path):
            if standing := self._access.get(parent) or self._base.get(parent):
                return standing
        return "read"

    def ends(self, paths: Iterable[os.PathLike[str]]) -> list[str]:
        """Where these paths lead, of those whose rule was kept."""
        kept = {place for place, _ in self._rules}
        return [place.path for path in paths if (place := self._resolve(os.fspath(path).rstrip("/"))) in kept]

    def covered_links(self) -> dict[str, str]:
        """Links that lead to something granted, but lie where they cannot be seen."""
        return {
            link: target
            for place, access in self._rules
            for link, target in place.links
            if access != "hide" and self.around(link) in ("hide", "private")
        }

    def pins(self) -> list[str]:
        """Writable folders above a protected path. Renaming one would carry the protection away with it."""
        return sorted(
            {
                parent
                for place, access in self.changes
                if access != "write" and self.around(place.path) == "write"
                for parent in parents(place.path)
                if parent not in self._access and self.around(parent) == "write"
            }
        )

    def _resolve(self, path: str) -> Place:
        """Like `realpath`, but it keeps the links, and looks at a folder once however many rules lie below it."""
        if place := self._known.get(path):
            return place
        self._known[path] = Place(path, "missing")  # what a loop of links comes to
        folder, _, name = path.rpartition("/")
        place = self._known[path] = self._step(self._resolve(folder), name)
        return place

    def _step(self, folder: Place, name: str) -> Place:
        if name in ("", "."):
            return folder
        if name == "..":
            return folder._replace(path=folder.path.rpartition("/")[0])
        path = f"{folder.path}/{name}"
        if folder.kind != "folder":
            return Place(path, "missing", folder.links)
        try:
            mode = os.lstat(path).st_mode
            if not stat.S_ISLNK(mode):
                return Place(path, "folder" if stat.S_ISDIR(mode) else "file", folder.links)
            target = os.readlink(path)
        except OSError:
            return Place(path, "missing", folder.links)
        end = self._resolve(os.path.join(f"{folder.path}/", target))
        return end._replace(links=(*folder.links, (path, target), *end.links))


@lru_cache(maxsize=4096)
def parents(path: str) -> tuple[str, ...]:
    """Innermost first. Every launch asks for mostly the same ones, hundreds of times."""
    folders = []
    while path:
        folders.append(path := path.rpartition("/")[0])
    return tuple(folders)
