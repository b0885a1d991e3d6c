import json
import shutil
import zlib
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest

from support.harness import git
from support.tls import impersonate

TOKEN = "dummy-token"


class Hub:
    """acme/shop on a stub of GitHub's API. `refusal` is a status, a message and headers for every request."""

    def __init__(self):
        self.issues, self.comments, self.pulls, self.requests = [], [], [], []
        self.refusal = None
        self.reviews, self.line_comments, self.permissions, self.protected = [], [], {}, set()
        self.jobs, self.statuses, self.logs = {}, {}, {}  # by commit, by commit, by job
        self.origin = None
        self.elsewhere, self.unchanged = [], []  # each host and login of requests to others; paths answered with 304

    def add_issue(self, title, body=None, label="viva", **fields):
        issue = {"number": len(self.issues) + 1, "title": title, "body": body, "labels": [{"name": label}]}
        self.issues.append({**issue, "user": {"login": "stranger"}, **fields})

    def answer(self, method, path, query, body):
        if self.refusal:
            status, message, headers = self.refusal
            return status, {"message": message}, headers
        match method, path.removeprefix("/repos/acme/shop").split("/")[1:]:
            case "GET", []:
                return 200, {"url": "https://api.github.com/repos/acme/shop"}, {}
            case "GET", ["pulls", number] if 0 <= int(number) - 100 < len(self.pulls):
                return 200, self._whole(self.pulls[int(number) - 100]), {}
            case "GET", ["pulls", _, "reviews" | "comments" as kind]:
                return self._page(self.reviews if kind == "reviews" else self.line_comments, query)
            case "GET", ["commits", commit, "check-runs"]:
                return 200, {"check_runs": self.jobs.get(commit, [])}, {}
            case "GET", ["commits", commit, "status"]:
                return 200, {"statuses": self.statuses.get(commit, [])}, {}
            case "GET", ["actions", "jobs", job, "logs"] if int(job) in self.logs:
                return 302, {}, {"Location": f"https://logs.example/{job}"}
            case "GET", ["collaborators", login, "permission"] if self.permissions.get(login, "read"):
                return 200, {"permission": self.permissions.get(login, "read")}, {}
            case "GET", ["branches", *name]:
                return 200, {"protected": "/".join(name) in self.protected}, {}
            case "GET", ["issues"]:
                return self._page([each for each in self.issues if {"name": query["labels"]} in each["labels"]], query)
            case "GET", ["issues", number] if int(number) <= len(self.issues):
                return 200, self.issues[int(number) - 1], {}
            case "GET", ["issues", _, "comments"]:
                return self._page(self.comments, query)
            case "GET", ["pulls"]:
                return 200, [{**pull, "head": {"sha": pull.get("sha")}} for pull in self._pulls(query)], {}
            case "POST", ["pulls"]:
                number = 100 + len(self.pulls)
                self.pulls.append({**body, "number": number, "html_url": f"https://github.com/acme/shop/pull/{number}"})
                return 201, self.pulls[-1], {}
            case "PATCH", ["pulls", number]:
                self.pulls[int(number) - 100].update(body)
                return 200, self.pulls[int(number) - 100], {}
        return 404, {"message": "Not Found"}, {}

    def add_job(self, commit, name, log=None, status="completed"):
        """A job of GitHub Actions. One with a log has failed."""
        id = 500 + sum(map(len, self.jobs.values()))
        conclusion = ("failure" if log else "success") if status == "completed" else None
        job = {"id": id, "name": name, "status": status, "conclusion": conclusion, "app": {"slug": "github-actions"}}
        self.logs[id] = "".join(f"2027-01-04T03:00:00.1234567Z {line}\r\n" for line in (log or "").splitlines())
        self.jobs.setdefault(commit, []).append(job)
        return job

    def _whole(self, pull):
        branch = pull["head"].partition(":")[2]
        head, base = ({"ref": ref, "sha": git(self.origin, "rev-parse", ref)} for ref in (branch, pull["base"]))
        head |= {"repo": {"full_name": pull["fork"]}} if "fork" in pull else {}
        return {"state": "open", "merged": False, **pull, "head": head, "base": base}

    def _pulls(self, query):
        return [
            pull for pull in self.pulls if (pull["head"], pull.get("state", "open")) == (query["head"], query["state"])
        ]

    def _page(self, items, query):
        size, page = int(query["per_page"]), int(query["page"])
        more = {"Link": f'<https://api.github.com/x?page={page + 1}>; rel="next"'} if page * size < len(items) else {}
        return 200, items[(page - 1) * size : page * size], more


def handler_for(hub):
    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
            if self.headers["host"] != "api.github.com":
                hub.elsewhere.append((self.headers["host"], self.headers["authorization"]))
                log = hub.logs.get(int(url.path[1:])) if url.path[1:].isdecimal() else None
                return self.reply(200 if log else 404, (log or "").encode(), {"Content-Type": "text/plain"})
            hub.requests.append((self.command, self.path))
            status, reply, headers = 401, {"message": "Bad credentials"}, {}
            if self.headers["authorization"] == f"token {TOKEN}":
                query = dict(parse_qsl(url.query))
                status, reply, headers = hub.answer(self.command, url.path, query, json.loads(body or "{}"))
            data = json.dumps(reply).encode()
            if self.command == "GET" and status == 200:
                headers = {**headers, "ETag": f'W/"{zlib.crc32(data)}"'}
                if self.headers["if-none-match"] == headers["ETag"]:
                    hub.unchanged.append(url.path)
                    status, data = 304, b""
            return self.reply(status, data, headers)

        def reply(self, status, data, headers):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_PATCH = do_GET

    return Api


@pytest.fixture
def origin(tmp_path, repo):
    """A bare repository that stands in for github.com/acme/shop."""
    bare = tmp_path / "origin.git"
    git(tmp_path, "clone", "-q", "--bare", repo, bare)
    git(repo, "remote", "add", "origin", "git@github.com:acme/shop.git")
    git(repo, "config", f"url.{bare}.insteadOf", "git@github.com:acme/shop.git")
    git(repo, "fetch", "-q", "origin")
    return bare


@pytest.fixture
def login(stopped):
    """`login()` logs the real gh in, and `login(None)` out."""

    def login(token=TOKEN):
        hosts = stopped.owner_home / ".config/gh/hosts.yml"
        hosts.parent.mkdir(parents=True, exist_ok=True)
        hosts.write_text(f"github.com:\n  user: owner\n  oauth_token: {token}\n" if token else "")

    return login


@pytest.fixture
def hub(stopped, origin, login, tmp_path):
    """Starts the daemon, with `dev` on the shell worker and `agent` on one that prints its brief."""
    assert shutil.which("gh"), "these tests need the GitHub CLI"
    hub = Hub()
    hub.origin = origin
    with impersonate(handler_for(hub), ["api.github.com", "logs.example", "gitee.com"], tmp_path) as proxy:
        (stopped.bin / "gh").symlink_to(shutil.which("gh"))
        stopped.env |= proxy
        stopped.catalog(workers=[{"name": "cat", "command": "cat"}], engines=[{"id": "cat", "tool": "cat"}])
        login()
        stopped.start().member("dev")
        stopped.member("agent", engine="cat")
        yield hub
    assert not stopped.errors()
