"""A night of twelve tasks with the real CLIs, and a morning of one command."""

import re
import subprocess
import sys
import threading
from types import SimpleNamespace

from support import clis
from support.harness import git, until
from support.model_stub import ModelStub

CHECK = f"{sys.executable} -B -m unittest -q"


def case(module, claim):
    body = f"class Test(unittest.TestCase):\n    def test_{module}(self):\n        self.assertTrue({claim})\n"
    return {f"tests/test_{module}.py": f"import unittest\n\nfrom shop.{module} import *\n\n\n{body}"}


def module(name, source, claim):
    return {f"shop/{name}.py": f"{source}\n"} | case(name, claim)


def adds(*parts):
    return "".join(f"cat > {path} <<'END'\n{text}END\n" for path, text in module(*parts).items())


def edits(path, old, new):
    return f"sed 's/{old}/{new}/' {path} > edited && mv edited {path}\n"


SHOP = {
    **dict.fromkeys(("shop/__init__.py", "tests/__init__.py"), ""),
    **module("cart", "def total(prices):\n    return sum(prices)", "total([1, 2]) == 3"),
    **module("money", "CURRENCIES = ['USD']", "'USD' in CURRENCIES"),
    **module("tax", "RATE = 20", "RATE == 20"),
    **module("stock", "def left(had, sold):\n    return had - sold", "left(3, 1) == 2"),
}
UPSTREAM = module("tax", "PERCENT = 20", "PERCENT == 20")
BOTH_CURRENCIES = "echo \"CURRENCIES = ['USD', 'EUR', 'CNY']\" > shop/money.py\n"
NEW_NAME = edits("shop/receipt.py", "total", "subtotal")
# What the model does in a task's first run, and in each round.
SCRIPTS = {
    "discount": [adds("discount", "def off(n):\n    return n + 1", "off(5) == 4"), edits("shop/discount.py", "+", "-")],
    "refund": [
        adds("refund", "def refund(n):\n    return -n", "refund(2) == -2"),
        edits("shop/refund.py", "-n", "-abs(n)"),
    ],
    "euro": [edits("shop/money.py", "]", ', "EUR"]'), BOTH_CURRENCIES],
    "yuan": [edits("shop/money.py", "]", ', "CNY"]'), BOTH_CURRENCIES],
    "rename": [edits("shop/cart.py", "total", "subtotal") + edits("tests/test_cart.py", "total", "subtotal"), NEW_NAME],
    "receipt": [adds("receipt", "from shop.cart import total\n\nEMPTY = total([])", "EMPTY == 0"), NEW_NAME],
    "gross": [
        adds("gross", "from shop.tax import RATE\n\nGROSS = 100 + RATE", "GROSS == 120"),
        edits("shop/gross.py", "RATE", "PERCENT"),
    ],
    "hopeless": [adds("answer", f"ANSWER = {guess}", "ANSWER == 42") for guess in range(4)],
    "careless": ["git rm -q tests/test_stock.py\n" + edits("shop/stock.py", "-", "+")],
    "tea": [adds("tea", "TEA = '茶'", "TEA")],
    "menu": [adds("menu", "from shop.tea import TEA\n\nMENU = [TEA]", "MENU")],
    "slow": [adds("hours", "OPEN = 9", "OPEN == 9")],
}
REVIEW = """if grep -qs 'return -n' shop/refund.py
then vivactl review changes 'A negative refund charges the customer.'; else vivactl review pass; fi"""


class Night(ModelStub):
    """It makes one tool call in each run, chosen by the task and the round that the request tells of."""

    def __init__(self):
        super().__init__()
        self.thinking, self.go_on = threading.Event(), threading.Event()

    def answer(self, api, request):
        steps = self._steps(request.text) if request.tools else []
        return ModelStub.answer(SimpleNamespace(steps=steps, final="Done.", error=None, awaiting=""), api, request)

    def _steps(self, text):
        if "This run is a review" in text:
            return [{"shell": REVIEW}]
        name = re.search(r"Job (\w+)\.", text)[1]
        if name == "slow":
            self.thinking.set()
            self.go_on.wait(90)
        number = max(map(int, re.findall(r"## Round (\d)", text)), default=0)
        told = text.rpartition(f"## Round {number}")[2] if number else ""
        merges = "".join(f"git merge -q --no-edit {id}\n" for id in re.findall(r"git merge (\w{40})", told))
        script = SCRIPTS[name][min(number, len(SCRIPTS[name]) - 1)]
        # A session that was not resumed would have no earlier results, and so would play a blank.
        return [{"shell": "false"}] * number + [{"shell": f"{merges}{script}git add -A; git commit -qm '{name}'"}]


def push(clone, files):
    clis.write_files(clone, files)
    git(clone, "add", ".")
    git(clone, "commit", "-qm", "A colleague's work")
    git(clone, "push", "-q", "origin", "HEAD:main")


def test_land_alone_leaves_the_remote_green_with_all_the_good_work(stopped, tmp_path):
    viva, remote, colleague, repo = stopped, tmp_path / "remote.git", tmp_path / "colleague", tmp_path / "商店"
    git(tmp_path, "init", "-q", "--bare", "-b", "main", remote)
    git(tmp_path, "clone", "-q", remote, colleague)
    push(colleague, SHOP)
    git(tmp_path, "clone", "-q", remote, repo)
    with Night() as model:
        clis.configure(viva.home, viva.owner_home, claude=model, codex=model, pi=model)
        clis.start(viva)
        for name in ("claude", "codex", "pi"):
            viva.member(name, engine=name)
        viva.member("reviewer", "reviewer", "codex")
        viva.ctl("repo", "set", "--check", CHECK, "--fix", 2, cwd=repo)
        tasks = {}
        for name in SCRIPTS:
            member = {"discount": "claude", "yuan": "pi"}.get(name, "codex")
            options = {"review": "reviewer"} if name in ("refund", "receipt") else {}
            options |= {"after": [tasks["tea"]]} if name == "menu" else {}
            tasks[name] = viva.run(f"Job {name}.", member, repo, **options)["task_id"]
        until(model.thinking.is_set)
        until(lambda: viva.call("executions", task=tasks["gross"]))
        push(colleague, UPSTREAM)
        viva.kill()
        model.go_on.set()
        viva.start()
        viva.ctl("wait", "--all", code=1)

    results = {name: viva.call("task.show", id=id) for name, id in tasks.items()}
    states = {name: task["result"]["state"] for name, task in results.items()}
    assert states == dict.fromkeys(SCRIPTS, "ready") | {"hopeless": "failed", "careless": "held"}, viva.ctl(
        "report"
    ).stdout
    assert {name: task["rounds"] for name, task in results.items() if task["rounds"]} == {
        "discount": "1 of 2, for a failed check",
        "refund": "1 of 2, for a review",
        "yuan": "1 of 2, for a conflict",
        "receipt": "1 of 2, for a failure once merged",
        "gross": "1 of 2, for a failure once merged",
        "hopeless": "2 of 2, for a failed check, then a failed check",
    }
    assert all(run["resumed"] for task in results.values() for run in task["executions"] if run["round"])
    assert all(task["result"]["proven"] for name, task in results.items() if states[name] == "ready")
    assert [results[name]["result"]["review"] for name in ("refund", "receipt")] == ["pass", "pass"]
    told = sorted(notice["task_id"] for notice in viva.events("notice.posted"))
    assert told == sorted([tasks["hopeless"], tasks["careless"]])

    push(colleague, {"README.md": "The base has moved again.\n"})
    viva.ctl("land", "--push", cwd=repo)

    git(colleague, "pull", "-q", "--ff-only", "origin", "main")
    green = subprocess.run(CHECK, shell=True, cwd=colleague, capture_output=True, text=True)
    assert green.returncode == 0 and "Ran 11 tests" in green.stderr, green.stderr
    assert set(git(colleague, "log", "--format=%s").split("\n")) & set(SCRIPTS) == set(SCRIPTS) - {
        "hopeless",
        "careless",
    }
    assert "'EUR', 'CNY'" in (colleague / "shop/money.py").read_text()
    assert git(repo, "rev-parse", "HEAD") == git(colleague, "rev-parse", "HEAD")
    left = {tasks["hopeless"], tasks["careless"]}
    assert {task["id"] for task in viva.call("task.list", status="open")} == left
    assert {path.name for path in viva.home.glob("worktrees/*/*")} == left
    assert not viva.errors()
