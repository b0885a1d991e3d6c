"""Record the streams in tests/agents/streams again, from the pinned CLIs and the model stub.

    PYTHONPATH=tests python tests/agents/record.py CLI [SCENARIO...]

A CLI that is still retrying after a scenario's patience is killed, and its exit code recorded as null.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from support import clis
from support.model_stub import ModelStub

STREAMS = Path(__file__).parent / "streams"
SKILL_HOMES = {"codex": ".agents", "opencode": ".config/opencode", "pi": ".pi/agent"}
# Long, and of no meaning to a reader.
BULK = {
    "tools",
    "slash_commands",
    "skills",
    "plugins",
    "agents",
    "subagent_stats",
    "sections",
    "toolsAdded",
    "messages",
}
PRICES = {"input": 3, "output": 15, "cache_read": 0.3, "cacheRead": 0.3, "cacheWrite": 0}


def arguments(cli, work, model, denying, session):
    def mode(allow, deny):
        return (deny if denying else allow).split()

    def resume(flag):
        return [flag, session] if session else []

    stream = ["--output-format", "stream-json", "--model", model]
    return {
        "claude": ["-p", "--verbose", *stream, "--permission-mode", *mode("bypassPermissions", "dontAsk")],
        "codex": ["exec", "--json", "-m", model, *mode("--dangerously-bypass-approvals-and-sandbox", "-s read-only")],
        "gemini": [*stream, "--skip-trust", "--approval-mode", *mode("yolo", "yolo --policy ../deny.toml")],
        "opencode": ["run", "--format=json", "--print-logs", "--log-level=ERROR", "--auto", "-m", model, "--dir", work],
        "pi": ["-p", "--mode", "json", "--model", model, *mode("", "--tools read,grep,find,ls")],
        "qwen": [*stream, "--approval-mode", *mode("yolo", "default")],
    }[cli] + resume({"codex": "resume", "opencode": "--session", "pi": "--session"}.get(cli, "--resume"))


def usage_limit(cli):
    """A limit that lifts in two hours, as each CLI's own service words it."""
    reset = int(time.time()) + 7200
    if cli == "claude":
        unified = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in unified.items()}
        subscription = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
        return {"error": {"status": 429, "headers": headers}, "env": subscription}
    if cli == "codex":
        return {"error": {"status": 429, "body": {"error": {"type": "usage_limit_reached", "resets_at": reset}}}}
    if cli == "gemini":
        retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7200s"}
        message = "You have exhausted your capacity on this model. Your quota will reset after 2h0m0s."
        return {"error": {"status": 429, "body": {"error": {"code": 429, "message": message, "details": [retry]}}}}
    return {"error": {"status": 429, "headers": {"retry-after": 7200}}, "patience": 45 if cli == "qwen" else 25}


def scenarios(cli, work, skill):
    hello = {"shell": "echo hello"}
    load = {
        "claude": {"tool": "Skill", "args": {"skill": "tidy"}},
        "codex": {"shell": f"cat {skill}"},
        "gemini": {"tool": "activate_skill", "args": {"name": "tidy"}},
        "opencode": {"tool": "read", "args": {"filePath": skill}},  # its own tool needs ripgrep
        "pi": {"tool": "read", "args": {"path": skill}},
        "qwen": {"tool": "skill", "args": {"skill": "tidy"}},
    }[cli]
    no_key = {"env": {clis.KEY_NAMES.get(cli, "STUB_API_KEY"): ""}}
    common = {
        "success": {"steps": [hello, {"write": f"{work}/note.txt", "content": "noted"}], "final": "Wrote it. 完成。"},
        "resume": {"final": "Nothing more to do."},
        "skill": {"steps": [load, {"shell": "echo '401 Permission denied' >&2; exit 3"}]},
        "empty": {"steps": [hello], "final": ""},
        "denied": {"steps": [{"write": f"{work}/no.txt", "content": "x"}, {"shell": "touch no.txt"}], "denying": True},
        "read-only": {"steps": [{"shell": "echo \"touch: cannot touch 'a': Read-only file system\" >&2; exit 1"}]},
        "401": {"error": {"status": 401}},
        "404": {"error": {"status": 404}},
        "429": {"error": {"status": 429}},
        "500": {"steps": [hello], "error": {"status": 500, "after": 1}},
        "limit": usage_limit(cli),
        "offline": {"offline": True, "patience": 120 if cli == "qwen" else 25},  # it is silent until it gives up
    }
    errand = {"description": "look", "prompt": "Look around", "run_in_background": True}
    particular = {
        "claude": {
            "no-login": no_key,
            "background": {"steps": [{"shell": "sleep 3", "extra": {"run_in_background": True}}]},
            "sub-agent": {
                "steps": [lambda r: hello if "Do the task" not in r.text else {"tool": "Agent", "args": errand}]
            },
            "fallback": {"error": {"status": 404, "models": [clis.MODELS[cli]]}, "args": ["--fallback-model=haiku"]},
            "budget": {"steps": [hello] * 3, "args": ["--max-budget-usd=0.001"]},
        },
        "opencode": {"no-model": {"model": "stub/absent"}},
        "pi": {"no-login": {"model": "anthropic/claude-sonnet-4-5"}},
    }
    return common | particular.get(cli, {"no-login": no_key})


def run(cli, root, url, scenario, session):
    home, work, log = root / "home", root / "work", root / "log"
    settings = json.dumps(clis.settings(cli, url))  # with prices, so that the CLIs that can report a cost do
    settings = settings.replace('"stub-model": {}', f'"stub-model": {json.dumps({"cost": PRICES})}')
    settings = settings.replace('"id": "stub-model"', f'"id": "stub-model", "cost": {json.dumps(PRICES)}')
    clis.write_files(home, json.loads(settings))
    env = {"HOME": str(home), "PATH": clis.PATH, "TZ": "UTC", "LANG": "C.UTF-8", "IS_SANDBOX": "1"}
    env |= {"QWEN_CODE_UNATTENDED_RETRY": "1", "QWEN_CODE_SUPPRESS_YOLO_WARNING": "1"}
    env |= clis.engine(cli, url)["env"] | scenario.get("env", {})
    if scenario.get("denying"):
        env["OPENCODE_PERMISSION"] = '{"edit": "deny", "bash": "deny"}'
    args = arguments(cli, str(work), scenario.get("model", clis.MODELS[cli]), scenario.get("denying"), session)
    log.write_text("")
    with log.open("a") as output:
        command, env = [clis.BIN / cli, *args, *scenario.get("args", [])], {k: v for k, v in env.items() if v}
        agent = subprocess.Popen(command, env=env, cwd=work, stdin=subprocess.PIPE, stdout=output, stderr=output)
    try:
        retries = "error" in scenario or "offline" in scenario
        agent.communicate(b"Do the task.", timeout=scenario.get("patience", 25 if retries else 120))
    except subprocess.TimeoutExpired:
        for process in [*psutil.Process(agent.pid).children(recursive=True), agent]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        agent.wait()
        return log, None
    return log, agent.returncode


def trimmed(text, root):
    """Without local paths, bulky fields, and all but the first frame of each stack trace."""
    text = (
        text.replace(str(clis.BIN.parent), "/opt/node_modules").replace(str(root), "/demo").replace(root.name, "demo")
    )
    lines = []
    for line in re.sub(r"(?m)^(    at .*\n)(?:    at .*\n)+", r"\1", text).splitlines():
        with suppress(ValueError):
            event = json.loads(line, object_hook=lambda fields: {k: v for k, v in fields.items() if k not in BULK})
            line = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
        lines.append(line + "\n")
    return "".join(lines)


def record(cli, wanted, root):
    skill = f"home/{SKILL_HOMES.get(cli, '.' + cli)}/skills/tidy/SKILL.md"
    deny = '[[rule]]\ntoolName = ["write_file", "run_shell_command"]\ndecision = "deny"\npriority = 999\n'
    clis.write_files(root, {skill: "---\nname: tidy\ndescription: How to tidy\n---\nTidy up.\n", "deny.toml": deny})
    subprocess.run(["git", "init", "-q", root / "work"], check=True)
    index = STREAMS / cli / "runs.json"
    runs = json.loads(index.read_text()) if index.exists() else {}
    with ModelStub() as gone:
        pass
    for name in wanted or scenarios(cli, root / "work", str(root / skill)):
        scenario = scenarios(cli, root / "work", str(root / skill))[name]  # afresh, since a limit's reset is a time
        first = (STREAMS / cli / "success.txt").read_text() if name == "resume" else ""
        session = first and re.search(r'"(?:session_id|thread_id|sessionID|id)":"([^"]+)"', first)[1]
        with ModelStub() as stub:
            stub.play(*scenario.get("steps", []), final=scenario.get("final", "Done."), error=scenario.get("error"))
            log, code = run(cli, root, gone.url if "offline" in scenario else stub.url, scenario, session)
        runs[name] = {"exit_code": code, "written_at": int(log.stat().st_mtime)}
        clis.write_files(STREAMS / cli, {f"{name}.txt": trimmed(log.read_text(), root)})
        index.write_text(json.dumps(runs).replace("}, ", "},\n ") + "\n")
        print(cli, name, code, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="recording") as folder:
        record(sys.argv[1], sys.argv[2:], Path(folder).resolve())
