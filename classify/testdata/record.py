#!/usr/bin/env python3
"""Record the corpus: run each case of the TOML files here and save what it did.

usage: record.py [PREFIX...]    of a case's name, or of FILE/NAME

A sample's label comes from how it was made, never from its text. A memory
failure is kept only if the same work succeeds without the limit. All work is
bounded (about 1 GiB at most), and kubectl talks only to a mock on loopback.
"""

import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
MIB = 1 << 20
# Look-alikes and heap limits run under an RLIMIT_AS too, where text counts most.
ROOMY = 16384
DEADLINE = 120


@dataclass
class Case:
    """One table of a case file."""

    name: str
    run: str
    # A shell line that prints the program's version.
    version: str = "bash --version"
    # The expected cause, or "none" for a look-alike.
    label: str = "limit"
    # RLIMIT_AS in MiB, a sample for each.
    limits: list[int] = field(default_factory=lambda: [ROOMY])
    # The same work without the program's own heap limit.
    control: str = ""
    setup: str = ""


@dataclass
class Outcome:
    """How one run ended. The peaks are of its largest process, sampled."""

    status: int
    stdout: bytes
    stderr: bytes
    peak: int
    address_space: int


class MockCluster(BaseHTTPRequestHandler):
    """As much of the Kubernetes API as `kubectl get`, `describe` and `logs` need."""

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        body: object
        if path == "/api":
            body = {"kind": "APIVersions", "versions": ["v1"]}
        elif path == "/apis":
            body = {"kind": "APIGroupList", "groups": []}
        elif path == "/api/v1":
            pods = {"name": "pods", "namespaced": True, "kind": "Pod", "verbs": ["get", "list"]}
            events = pods | {"name": "events", "kind": "Event"}
            body = {"kind": "APIResourceList", "groupVersion": "v1", "resources": [pods, events]}
        elif path == "/api/v1/pods":
            body = {"kind": "PodList", "apiVersion": "v1", "items": [pod(f"web-{i}") for i in range(12000)]}
        elif path.endswith("/pods/web"):
            body = pod("web")
        elif path.endswith("/log"):
            body = "starting\nfatal error: runtime: out of memory\nMemoryError\n"
        elif self.path.endswith("/events?limit=500"):
            columns = [{"name": name, "type": "string"} for name in ("Age", "Reason", "Object", "Message")]
            rows = [
                {"cells": ["2m", "OOMKilling", "node/a", "Memory cgroup out of memory: Killed process 7 (app)"]},
                {"cells": ["1m", "Failed", "pod/web", "Error: fork/exec /app: cannot allocate memory"]},
                {"cells": ["1m", "FailedScheduling", "pod/web", "0/3 nodes are available: 3 Insufficient memory."]},
            ]
            body = {"kind": "Table", "apiVersion": "meta.k8s.io/v1", "columnDefinitions": columns, "rows": rows}
        elif path.endswith("/events"):
            body = {"kind": "EventList", "apiVersion": "v1", "items": []}
        else:
            message = "etcdserver: out of memory"
            self.reply(
                500,
                {
                    "kind": "Status",
                    "apiVersion": "v1",
                    "status": "Failure",
                    "reason": "InternalError",
                    "message": message,
                    "code": 500,
                },
            )
            return
        self.reply(200, body)

    def reply(self, code: int, body: object) -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        try:
            self.wfile.write(data)
        except ConnectionError:
            pass  # the client ran out of memory, as intended

    def log_message(self, format: str, *args: object) -> None:
        pass


def pod(name: str) -> dict[str, object]:
    ended = {"reason": "OOMKilled", "exitCode": 137, "message": "fatal error: out of memory"}
    env = [{"name": f"SETTING_{i}", "value": "x" * 40} for i in range(20)]
    return {
        "kind": "Pod",
        "apiVersion": "v1",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"containers": [{"name": "app", "image": "app", "env": env}]},
        "status": {"containerStatuses": [{"name": "app", "lastState": {"terminated": ended}}]},
    }


def peaks(pid: int) -> tuple[int, int]:
    """The largest resident size and address space so far in a process tree."""
    try:
        status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        found = [(int(status["VmHWM"].split()[0]) << 10, int(status["VmPeak"].split()[0]) << 10)]
        for task in Path(f"/proc/{pid}/task").iterdir():
            found += [peaks(int(child)) for child in (task / "children").read_text().split()]
    except (OSError, KeyError):
        return 0, 0
    return max(p for p, _ in found), max(a for _, a in found)


def execute(line: str, limit: int | None, env: dict[str, str]) -> Outcome:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    command = ["bash", "-c", line]
    if limit:
        command = ["prlimit", f"--as={limit * MIB}", *command]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        child = subprocess.Popen(
            command, cwd=env["HOME"], env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
        )
        peak = space = 0
        deadline = time.monotonic() + DEADLINE
        while child.poll() is None:
            if time.monotonic() > deadline:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
                raise TimeoutError(line)
            time.sleep(0.005)
            now = peaks(child.pid)
            peak, space = max(peak, now[0]), max(space, now[1])
        out.seek(0)
        err.seek(0)
        return Outcome(child.returncode, out.read(), err.read(), peak, space)


def scrub(data: bytes, home: str) -> bytes:
    """Take the recording machine's paths and name out of an output."""
    data = data.replace(home.encode(), b"/home/user")
    for entry in os.environ["PATH"].split(":"):
        prefix = os.path.dirname(entry)
        if len(prefix) > 1 and not prefix.startswith("/usr"):
            data = data.replace(prefix.encode(), b"/opt/tool")
    if len(host := socket.gethostname()) > 7:
        data = data.replace(host.encode(), b"host")
    return data


def record(case: Case, corpus: Path, env: dict[str, str]) -> None:
    version = execute(case.version, None, env)
    if version.status != 0:
        raise RuntimeError(f"not installed: {version.stderr!r}")
    checks = [case.setup] if case.label == "none" else [case.setup, f"({case.control or case.run}) >/dev/null"]
    for line in checks:
        if (bare := execute("set -o pipefail; " + (line or ":"), None, env)).status != 0:
            raise RuntimeError(f"fails without a limit: {bare.stderr[-400:]!r}")
    for limit in case.limits:
        got = execute(case.run, limit, env)
        if case.label != "none" and got.status == 0 and execute("set -o pipefail; " + case.run, limit, env).status == 0:
            raise RuntimeError(f"succeeds at {limit}M")
        header = {
            "run": case.run,
            "version": (version.stdout + version.stderr).decode().strip().splitlines()[0],
            "label": case.label,
            "exit_code": got.status,
            "limit": limit * MIB,
            "peak": got.peak,
            "peak_address_space": got.address_space,
        }
        sample = json.dumps(header).encode() + b"\n"
        for name, data in ((b"stdout", got.stdout), (b"stderr", got.stderr)):
            sample += b"-- " + name + b" --\n" + data + (b"\n" if data and not data.endswith(b"\n") else b"")
        suffix = f"-{limit}M" if len(case.limits) > 1 else ""
        (corpus / f"{case.name}{suffix}.txtar").write_bytes(scrub(sample, env["HOME"]))


def main() -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), MockCluster)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    wanted = tuple(sys.argv[1:]) or ""
    failures = 0
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(HERE / "programs", home, dirs_exist_ok=True)
        cluster = {"name": "mock", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}
        Path(home, "kubeconfig").write_text(
            json.dumps(
                {
                    "clusters": [cluster],
                    "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
                    "current-context": "mock",
                }
            )
        )
        env = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "TMPDIR": home,
            "LANG": "C.UTF-8",
            "KUBECONFIG": f"{home}/kubeconfig",
            "GOTOOLCHAIN": "local",
            "GOPROXY": "off",
            "CHECKPOINT_DISABLE": "1",  # terraform's check for updates
            "GOCACHE": subprocess.check_output(["go", "env", "GOCACHE"], text=True).strip(),
        }
        for table in sorted(HERE.glob("*.toml")):
            corpus = HERE / "corpus" / table.stem
            corpus.mkdir(parents=True, exist_ok=True)
            for name, fields in tomllib.loads(table.read_text()).items():
                if name.startswith(wanted) or f"{table.stem}/{name}".startswith(wanted):
                    try:
                        record(Case(name, **fields), corpus, env)
                    except (RuntimeError, TimeoutError) as error:
                        print(f"{name}: {error}", file=sys.stderr)
                        failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
