"""A shop, and an agent that plays one part for each task's title. It answers as Claude Code does."""

from support.harness import git

HOSTILE = "<img src=x onerror=alert(1)></textarea><script>alert(2)</script>"
ORDERS = """\
import json


def load(path):
    with open(path) as file:
        return json.load(file)


def total(order):
    return sum(line["price"] for line in order["lines"])
"""
PLAY = r"""
set -u
brief=$(cat)
told() { case $brief in *"$1"*) return 0 ;; *) return 1 ;; esac; }
part() { printf '{"type":"%s","message":{"content":[%s]}}\n' "$1" "$2"; }
says() { part assistant "{\"type\":\"text\",\"text\":\"$1\"}"; }
runs() {
    part assistant "{\"type\":\"tool_use\",\"id\":\"1\",\"name\":\"Bash\",\"input\":{\"command\":\"$1\"}}"
    part user "{\"type\":\"tool_result\",\"tool_use_id\":\"1\",\"content\":\"$2\"}"
}
saves() { git add -A && git commit -qm "$1"; }
ends() { printf '{"type":"result","subtype":"success","result":"%s","total_cost_usd":%s}\n' "$1" "$2"; exit; }

if told "Count the quantity"; then
    if told "Take your time"; then until rm go 2>/dev/null; do sleep 0.05; done; fi
    if told "Comments on lines"; then
        printf '%s\n' "$brief" | sed -n '/Comments on lines/,+4p' >heard.txt
        sed 's/line\["quantity"\]/line.get("quantity", 1)/' orders.py >new && mv new orders.py
        saves "Let the quantity be missing"
        ends "A line without a quantity now counts once." 0.2
    fi
    says "The total ignores the quantity. I will fix that and round to cents."
    sed 's/return sum(line\["price"\] for \(.*\))/return round(sum(line["price"] * line["quantity"] for \1), 2)/' \
        orders.py >new
    mv new orders.py
    printf '\n\ndef is_free(order):\n    return total(order) == 0\n' >>orders.py
    runs "sh run-tests" "12 passed"
    saves "Multiply by the quantity"
    ends "Totals now count each line's quantity, and are rounded to cents." 0.84
elif told "Retire the v1 API"; then
    if told "保留"; then echo "v1 stays until June" >API && saves "Deprecate v1" && ends "v1 stays until June." 0.1; fi
    vivactl ask "May I drop the v1 endpoints? Two clients still call them." >/dev/null
    ends "Marked v1 as deprecated." 0.52
elif told "翻译成中文"; then
    echo "你好，欢迎光临" >README.md && echo "$HOSTILE" >"说明 <b>.md" && saves "翻译 README"
    ends "README 已改为中文，示例都运行过。" 0.25
elif told "Speed up the tests"; then
    git rm -q tests/test_orders.py && saves "Speed up the tests"
    ends "The suite now takes two seconds." 0.61
elif told "Upgrade to Django 6"; then
    touch broken && saves "Upgrade"
    ends "All tests pass. $HOSTILE" 1.93
else
    says "I will start from the slow query log."
    runs "grep -c SLOW logs/db.log" "214"
    until [ -e go ]; do sleep 0.05; done
    says "Search scans every order. $HOSTILE"
    exec sleep 600
fi
"""
TASKS = {
    "ready": ("Count the quantity in an order's total", "alice"),
    "question": ("Retire the v1 API", "bob"),
    "chinese": ("把 README 翻译成中文", "小林"),
    "held": ("Speed up the tests", "bob"),
    "failed": ("Upgrade to Django 6", "alice"),
}


def open_shop(viva, repo, hostile=HOSTILE):
    (repo / "tests").mkdir()
    (repo / "tests/test_orders.py").write_text("def test_total():\n    assert total({'lines': []}) == 0\n")
    (repo / "orders.py").write_text(ORDERS)
    (repo / "play").write_text(f"HOSTILE='{hostile}'{PLAY}")
    (repo / "run-tests").write_text("[ ! -e broken ] || { echo '2 failed, 10 passed'; exit 1; }\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Open the shop")
    worker = {"name": "agent", "command": "/bin/sh", "args": ["play"], "reader": "claude"}
    viva.catalog(workers=[worker], engines=[{"id": "agent", "tool": "agent"}])
    for name in ("alice", "bob", "小林"):
        viva.member(name, engine="agent")
    viva.call("repo.set", path=str(repo), check="sh run-tests")
    viva.call(
        "schedule.add", name="nightly-deps", text="Update the dependencies", to="bob", cron="@yearly", repo=[str(repo)]
    )


def live_a_night(viva, repo):
    ids = {name: viva.run(text, to, repo)["task_id"] for name, (text, to) in TASKS.items()}
    while not viva.call("wait", all=True)["done"]:
        pass
    return ids
