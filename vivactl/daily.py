"""The commands of an ordinary day, which lead `--help`, each with an example."""

EXAMPLES = {
    "run": 'vivactl run "Fix the login redirect" --to dev --check "npm test" --fix 2',
    "status": "vivactl status",
    "report": "vivactl report --html night.html",
    "diff": "vivactl diff TASK --stat",
    "land": "vivactl land --push",
    "triage": "vivactl triage",
    "continue": 'vivactl continue TASK "Keep the old URL working too"',
    "why": "vivactl why TASK",
    "logs": "vivactl logs TASK --follow",
    "stop": "vivactl stop TASK",
}
