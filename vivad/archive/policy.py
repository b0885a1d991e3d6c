"""What travels. A whole export carries every table of the schema, but for what is named here."""

LEFT_OUT = {
    "replies",  # answers to repeated requests, which may quote anything
    "counts",  # triggers work them out again
    "letters",  # notifications that the first home is still to send
    "daily_report",  # when the first home last sent one
    "desks",  # the first home's terminals
    "workbench_choices",
}

# Columns that are emptied, in whichever table: they lead to a secret, or identify a process of the first home.
STRIPPED: dict[str, object] = {"login": None, "pid_start": None, "boot_id": ""}

# JSON in tables that have no Record to say so.
JSON_COLUMNS = {"events": {"actor", "data"}, "settings": {"value"}}

# What names or locates something is never masked, though it may look like a key: `sk-learn-pipelines-2`.
NAMING = {"id", "name", "path", "output_path", "repository", "repositories", "worktree", "writes", "branch"}

# Where these lie in the first home, an import moves them to the new one. The journal keeps what it said.
PLACES = {"path", "output_path", "worktree", "writes"}

_RUNS = "SELECT id FROM executions WHERE member_id = :member AND settled"
_UNDER_WAY = "SELECT id FROM queue UNION SELECT dispatch_id FROM executions WHERE NOT settled"
_EVENTS = f"""member_id = :member AND (execution_id IS NULL OR execution_id IN ({_RUNS}))
    AND NOT (type = 'dispatch.queued' AND json_extract(data, '$.id') IN ({_UNDER_WAY}))"""
_TASKS = f"""id IN (SELECT task_id FROM events WHERE {_EVENTS})
    OR id IN (SELECT task_id FROM executions WHERE id IN ({_RUNS}))"""
_WORKED_IN = f"SELECT project_id FROM tasks WHERE {_TASKS}"
_KNOWLEDGE = f"""owner = :member OR member_id IS NULL AND (owner = 'team' OR owner IN ({_WORKED_IN}))
    AND (accepted_at IS NOT NULL OR source IN ({_RUNS}))"""
_ENTRIES = f"SELECT id FROM knowledge WHERE {_KNOWLEDGE}"
_PROJECTS = f"id IN ({_WORKED_IN}) OR id IN (SELECT project_id FROM knowledge WHERE {_KNOWLEDGE})"

# A member's export carries these rows and no others, so a new table stays out until it is added here.
OF_A_MEMBER = {
    "members": "id = :member",
    "workspaces": f"id IN (SELECT workspace_id FROM projects WHERE {_PROJECTS})",
    "projects": _PROJECTS,
    "repositories": f"path IN (SELECT value FROM (SELECT * FROM projects WHERE {_PROJECTS}), json_each(repositories))",
    "tasks": _TASKS,
    "executions": f"id IN ({_RUNS})",
    "events": _EVENTS,
    "knowledge": _KNOWLEDGE,
    "knowledge_offers": f"execution_id IN ({_RUNS}) AND +entry_id IN ({_ENTRIES})",
    "knowledge_uses": f"execution_id IN ({_RUNS}) AND +entry_id IN ({_ENTRIES})",
    "notices": f"id IN ({_ENTRIES})",
    "skill_files": f"entry_id IN ({_ENTRIES})",
    "skill_sets": "member_id = :member",
    "sessions": "member_id = :member",
    "passages": "session_id IN (SELECT id FROM sessions WHERE member_id = :member)",
}


def on_its_own(table: str, member_id: str) -> dict[str, object]:
    """Changes to a row of a member's export, which cut its ties to what stays behind."""
    loose = {"parent_id": None, "grant_id": None, "schedule_id": None, "assignees": [member_id]}
    return dict(loose) if table == "tasks" else {}
