"""What travels. A whole export carries every table of the schema, but for what is named here.

`queries.py` names the rows of a member's export. A column of JSON must hold an object or a list, unless `JSON_COLUMNS`
names it.
"""

from typing import Any

LEFT_OUT = {
    "replies",  # answers to repeated requests, which may quote anything
    "spent_requests",
    "counts",  # triggers work them out again
    "letters",  # notifications that the first home is still to send
    "chat_inbox",  # the first home is the one that is paired
    "chat_outbox",
    "daily_report",  # when the first home last sent one
    "deliveries",  # the first home finishes them
    "tried_pushes",
    "follows",  # only the first home pushes to those pull requests
    "desks",  # the first home's terminals
    "workbench_choices",
    "trials",  # what passed on the first machine
}

# Columns that are emptied, in whichever table, since they lead to a secret.
STRIPPED: dict[str, object] = {"login": None}

# JSON in tables that have no Record to say so.
JSON_COLUMNS = {"events": {"actor", "data"}, "settings": {"value"}}

# What names or locates something is never masked, though it may look like a key: `sk-learn-pipelines-2`.
NAMING = {"id", "name", "path", "output_path", "repository", "repositories", "worktree", "writes", "branch"}
NAMING |= {"attachments", "attach"}

# What a shell runs as it stands.
COMMANDS = {"check", "setup", "condition"}

# Where these lie in the first home, an import moves them to the new one. The journal keeps what it said.
PLACES = {"path", "output_path", "worktree", "writes", "attach"}


def on_its_own(table: str, member_id: str) -> dict[str, object]:
    """Changes to a row of a member's export, which cut its ties to what stays behind."""
    loose = {"parent_id": None, "grant_id": None, "schedule_id": None, "assignees": [member_id]}
    return dict(loose) if table == "tasks" else {}


def without_running_check(row: dict[str, Any]) -> dict[str, Any]:
    """One that the owner asked for again must not be taken up by the second home."""
    return row | {"result": "lost"} if row.get("repeats") and not row.get("result") else row


def without_handle(row: dict[str, Any]) -> dict[str, Any]:
    """A pid is history. With its start and boot, it would identify a process of the first home."""
    return row | {"handle": {"boot": "", "pid": row["handle"].get("pid")}} if row.get("handle") else row


def name_of(row: dict[str, Any]) -> str:
    """What the owner knows a record by."""
    fields = row.get("entry") or row
    return next((str(fields[key]) for key in ("name", "path", "id", "seq", "execution_id") if fields.get(key)), "")
