"""A path in a request means this machine's file, and is sent there first. `NAME:PATH` means that machine's own."""

import os
from collections.abc import Callable
from typing import Any

from vivactl.client import Record, Refusal
from vivactl.machines.attachments import upload
from vivactl.machines.checkouts import Branches, Checkout, checkout_at
from vivactl.machines.remote import Remote
from vivactl.machines.sending import Sender
from vivactl.text import aside
from vivad.protocol.copies import LIST
from vivad.protocol.task import SHOW, ShownTask

# By default they work in the repository around the current folder.
_NEW_TASKS = {"run", "run.variants", "schedule.add", "trigger.add", "task.add"}
_EDITS = {"schedule.edit", "trigger.edit"}
_LATER_RUNS = {"dispatch": "task", "continue": "id", "check": "id"}  # with the argument that names the task
_SEND = {*_NEW_TASKS, *_EDITS, "session.resume", "project.add", "project.bind", "repo.add", "repo.set", "repo.check"}
_SEND |= {"issue"}
_OF_REPOSITORY = {"repo.add", "repo.set", "repo.check", "repo.show", "repo.remove"}  # which is their `path`
_FILES_THERE = {"export", "skill.import", "skill.export", "session.import", "workspace.add"}
_IMPOSSIBLE = {
    "worktree.adopt": "Commit your work, and hand it over with `run --base BRANCH`.",
    "repo.move": "Land its work before you move it. From its new place it is sent afresh.",
}


class Translation:
    """Of one request. Afterwards, `cwd` is the folder there that stands for the current one."""

    def __init__(self, remote: Remote) -> None:
        self._remote, self._sender, self._name = remote, Sender(remote), remote.machine.name
        self._done: dict[tuple[str, str | None], tuple[str, str | None]] = {}  # A batch names the same on every line.
        self._uploaded: dict[str, str] = {}
        self._told: set[str] = set()
        self.cwd: str | None = None

    def of(self, command: str, args: Record) -> Record:
        if command in _IMPOSSIBLE:
            message = f"`{command.replace('.', ' ')}` cannot be used on {self._name} from here"
            raise Refusal("USAGE", message, _IMPOSSIBLE[command])
        if command in _FILES_THERE:
            return args | {key: _each(args[key], self._only_there) for key in ("path", "paths") if key in args}
        if command in _LATER_RUNS:
            self._renew_task(args.get(_LATER_RUNS[command], ""), args.get("branch"))
        elif command in ("schedule.run", "trigger.run", *_EDITS):
            self._sender.refresh(every=True)
        if command == "run.batch":
            return self._batch(args)
        if command in _EDITS:
            return args | {"changes": self._options(command, args.get("changes", {}))}
        if command in _OF_REPOSITORY:
            return self._of_repository(command, args)
        if command == "knowledge.add":
            self.cwd = self._copy_of(".")
        return self._options(command, args)

    def _renew_task(self, id: str, branch: str | None) -> None:
        """Its repositories, also if it has no worktree yet."""
        task = self._remote.ask(SHOW, ShownTask(id, recorded=True))
        for origin in self._sender.origins(each for each in self._remote.ask(LIST) if each.path in task.repositories):
            self._sender.renew(origin, fetch=True, pull=task.github.pr if task.github else None)
            if branch:
                self._allow_branch(origin, branch)

    def _allow_branch(self, origin: str, name: str) -> None:
        self._sender.allow_branch(origin, name)
        aside(f"{name} moves on {self._name}, and not here. `deliver` pushes it.")

    def _batch(self, args: Record) -> Record:
        """Each line gets its own place, since it may name another repository or base than the rest."""
        defaults = args.get("defaults", {})
        shared = {key: defaults[key] for key in ("repo", "no_repo", "base", "branch") if key in defaults}
        runs = []
        for run in args["runs"]:
            run = {key.replace("-", "_"): value for key, value in run.items()}
            placed = run.get("repo") or run.get("no_repo")
            inherited = {key: value for key, value in shared.items() if key in ("base", "branch") or not placed}
            runs.append(self._options("run", inherited | run))
        rest = {key: value for key, value in defaults.items() if key not in shared}
        return args | {"runs": runs, "defaults": self._options("dispatch", rest)}

    def _options(self, command: str, given: Record) -> Record:
        args = dict(given)
        if "attach" in args:
            args["attach"] = _each(args["attach"], self._attachment)
        self._tell_of_values(args)
        if isinstance(args.get("dir"), str) and os.path.isabs(args["dir"]) and (found := checkout_at(args["dir"])):
            args["dir"] = found.folder or "."
        if command in _NEW_TASKS and not args.get("repo") and not args.get("no_repo"):
            self.cwd = self._send(".", args)
        elif args.get("repo") and command in _SEND:
            args["repo"] = _each(args["repo"], lambda path: self._send(path, args))
        elif args.get("repo"):
            args["repo"] = _each(args["repo"], lambda path: self._copy_of(path) or self._never_sent(path))
        elif args.get("base") and checkout_at("."):
            self._send(".", args)
        if command in _NEW_TASKS and isinstance(args.get("branch"), str) and not args.get("no_repo"):
            path = str(_first(given.get("repo")) or ".")
            if not path.startswith(f"{self._name}:") and (checkout := checkout_at(path)):
                self._allow_branch(checkout.origin, args["branch"])
        return args

    def _of_repository(self, command: str, given: Record) -> Record:
        args, path = dict(given), given.get("path", ".")
        if path.startswith(f"{self._name}:") or os.path.exists(path):  # or else it is an id
            args["path"] = self._send(path, args) if command in _SEND else self._copy_of(path) or self._never_sent(path)
        if "sibling" in args and (own := checkout_at(path)):
            args["sibling"] = [self._send(os.path.join(own.top, each), {}) for each in args["sibling"]]
        self._tell_of_values(args)
        return args

    def _send(self, path: str, args: Record) -> str:
        """It also puts the `base` among `args` into words that hold there."""
        if path.startswith(f"{self._name}:"):
            return self._only_there(path)
        base = args["base"] if isinstance(args.get("base"), str) else None
        if (path, base) not in self._done:
            if (checkout := checkout_at(path)) is None:
                hint = "Give --repo PATH, a checkout of your own. For a task without one, --no-repo."
                raise Refusal("INVALID", f"{os.path.abspath(path)} is not in a git repository", hint)
            there, names, commits = _base_in(checkout, base) if base else (None, [], [])
            self._done[path, base] = self._sender.send(checkout, names, commits), there
        folder, there = self._done[path, base]
        if there:
            args["base"] = there
        return folder

    def _copy_of(self, path: str) -> str | None:
        if path.startswith(f"{self._name}:"):
            return self._only_there(path)
        checkout = checkout_at(path)
        return next((each.path for each in self._remote.ask(LIST) if checkout and each.origin == checkout.origin), None)

    def _never_sent(self, path: str) -> str:
        hint = f"Send it with `vivactl --machine {self._name} repo add`."
        raise Refusal("NOT_FOUND", f"{self._name} has no copy of {os.path.abspath(path)}", hint)

    def _only_there(self, path: str) -> str:
        if not path.startswith(f"{self._name}:"):
            hint = f"Give a path on that machine, as in {self._name}:~/folder."
            raise Refusal("USAGE", f"{self._name} cannot reach {path} on this machine", hint)
        rest = path.removeprefix(f"{self._name}:")
        return rest if rest.startswith(("/", "~")) else f"~/{rest}"

    def _attachment(self, path: str) -> str:
        if path not in self._uploaded:
            there = path.startswith(f"{self._name}:")
            self._uploaded[path] = self._only_there(path) if there else upload(self._remote, path)
        return self._uploaded[path]

    def _tell_of_values(self, args: Record) -> None:
        if isinstance(args.get("env"), dict) and (names := sorted(args["env"].keys() - self._told)):
            self._told.update(names)
            aside(f"As you asked, these values go to {self._name}: {', '.join(names)}.")


def _base_in(checkout: Checkout, base: str) -> tuple[str, list[str], list[str]]:
    """What to call it there, with the branches and the commits to send. An unknown name may be a task's branch."""
    branches, base = Branches(checkout.origin), (checkout.head or base) if base in ("HEAD", "@") else base
    for name in (base, base.removeprefix(f"{branches.remote}/")):
        if branches.has(name):
            return base, [name], []
    commit = checkout.commit_named(base)
    return (commit, [], [commit]) if commit else (base, [], [])


def _first(value: object) -> object:
    return value[0] if isinstance(value, list) and value else value


def _each(value: Any, change: Callable[[str], str]) -> Any:
    """A batch line may give one path for a list of them, or nonsense, which the daemon will name."""
    if isinstance(value, list):
        return [_each(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
