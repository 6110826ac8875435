"""Stands in for GitHub: runs the steps of action.yml, and serves the comments API on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import yaml

ROOT = Path(__file__).resolve().parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
BOT = "github-actions[bot]"
REPORT_URL = "https://example.com/artifacts/1"


class GitHub(HTTPServer):
    """Pull request 7 of made/up. Its tokens are `workflow`, `fork` (read-only) and `personal`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Api)
        self.comments, self.calls = [], 0

    def add(self, login, body):
        self.comments.append({"id": 5_000_000_000 + len(self.comments), "user": {"login": login}, "body": body})


class _Api(BaseHTTPRequestHandler):
    def respond(self):
        self.server.calls += 1
        status, answer = self.route(self.rfile.read(int(self.headers["Content-Length"] or 0)))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = respond

    def route(self, body):
        url, comments = urlsplit(self.path), self.server.comments
        token = self.headers["Authorization"].removeprefix("Bearer ")
        login = {"workflow": BOT, "fork": BOT, "personal": "a-person"}[token]
        if (url.path == "/user" and login == BOT) or (token == "fork" and self.command != "GET"):
            return 403, {"message": "Resource not accessible by integration"}
        match self.command, url.path.removeprefix("/repos/made/up/issues").split("/")[1:]:
            case "GET", ["user"]:
                return 200, {"login": login}
            case "GET", ["7", "comments"]:
                query = {name: int(values[0]) for name, values in parse_qs(url.query).items()}
                size = min(query.get("per_page", 30), 100)
                return 200, comments[(query.get("page", 1) - 1) * size :][:size]
            case "POST", ["7", "comments"]:
                self.server.add(login, json.loads(body)["body"])
                return 201, comments[-1]
            case "PATCH", ["comments", number]:
                [comment] = [each for each in comments if each["id"] == int(number)]
                comment["body"] = json.loads(body)["body"]
                return 200, comment
        return 404, {"message": "Not Found"}

    def log_message(self, *_):
        pass


def run_action(github, workspace, temp, inputs, *, token="workflow", number="7", install=False):
    """Steps run in order until one fails. Without `install`, the Python that runs the tests is the installed one."""
    context = {"github.token": token, "github.event.pull_request.number": number}
    job = SimpleNamespace(code=0, log="", artifacts={})

    def filled(value):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context[found[1]], str(value))

    assert inputs.keys() <= ACTION["inputs"].keys()
    for name, declared in ACTION["inputs"].items():
        context[f"inputs.{name}"] = inputs.get(name, filled(declared.get("default", "")))
    summary, output = temp / "summary", temp / "output"
    summary.write_text("")
    shared = os.environ | {
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_API_URL": f"http://127.0.0.1:{github.server_port}",
        "GITHUB_REPOSITORY": "made/up",
        "GITHUB_OUTPUT": str(output),
        "GITHUB_STEP_SUMMARY": str(summary),
        "RUNNER_TEMP": str(temp),
        "no_proxy": ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
    }
    for step in ACTION["runs"]["steps"]:
        if step["id"] == "python" or (step["id"] == "install" and not install):
            outputs = {"python-path": sys.executable, "python": sys.executable}
        elif step["id"] == "upload":
            files = Path(filled(step["with"]["path"])).iterdir()
            job.artifacts[filled(step["with"]["name"])] = {file.name: file.read_text() for file in files}
            outputs = {"artifact-url": REPORT_URL}
        else:
            output.write_text("")
            ran = subprocess.run(
                [shutil.which("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=workspace,
                env=shared | {name: filled(value) for name, value in step["env"].items()},
                capture_output=True,
                text=True,
            )
            job.code, job.log = ran.returncode, job.log + ran.stdout + ran.stderr
            outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        if job.code:
            break
        context |= {f"steps.{step['id']}.outputs.{name}": value for name, value in outputs.items()}
    job.summary = summary.read_text()
    return job
