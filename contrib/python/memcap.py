"""Run a command under memcap and get its report. Needs Python 3.9 and the binary."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

__all__ = ["MemcapError", "Result", "run", "run_async"]


class MemcapError(Exception):
    """memcap could not do its job. A command that fails is a Result instead."""


@dataclass(frozen=True)
class Result:
    """How a command ended. report is the whole JSON report."""

    verdict: str
    exit_code: int
    hint: str | None
    stdout: bytes
    stderr: bytes
    report: dict[str, Any]


def run(
    command: str | Sequence[str],
    *,
    memory: str | int | None = None,
    timeout: float | None = None,
    flags: Sequence[str] = (),
    input: bytes = b"",
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    binary: str = "memcap",
) -> Result:
    """Run a shell line, or a program with its arguments, to its end.

    memory is a size such as "512M", or bytes; None leaves it to memcap's settings.
    After timeout seconds the tree is ended, with the verdict "timeout". flags are
    more flags of "memcap run"; with "--output=agent", stdout is bounded and has the
    hint first. env is memcap's environment as well as the command's, so it needs any
    MEMCAP_ variable that is to count. An exception such as KeyboardInterrupt ends the
    tree too.
    """
    with _report_file() as report:
        argv = _argv(binary, command, memory, timeout, flags, report.fileno())
        done = subprocess.run(
            argv,
            input=input,
            capture_output=True,
            cwd=cwd,
            env=env,
            pass_fds=[report.fileno()],
            check=False,
        )
        return _result(report, done.returncode, done.stdout, done.stderr)


async def run_async(
    command: str | Sequence[str],
    *,
    memory: str | int | None = None,
    timeout: float | None = None,
    flags: Sequence[str] = (),
    input: bytes = b"",
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    binary: str = "memcap",
) -> Result:
    """As run. Cancelling the task ends the command's whole tree."""
    with _report_file() as report:
        process = await asyncio.create_subprocess_exec(
            *_argv(binary, command, memory, timeout, flags, report.fileno()),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=cwd,
            env=env,
            pass_fds=[report.fileno()],
        )
        try:
            stdout, stderr = await process.communicate(input)
        except BaseException:
            # The command could ignore a SIGTERM; memcap's death ends the tree.
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
            raise
        return _result(report, await process.wait(), stdout, stderr)


def _report_file() -> IO[bytes]:
    # Unlike a pipe, a file never fills. One in memory needs no writable disk.
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("memcap-report"), "w+b")
    return tempfile.TemporaryFile()


def _argv(
    binary: str,
    command: str | Sequence[str],
    memory: str | int | None,
    timeout: float | None,
    flags: Sequence[str],
    report_fd: int,
) -> list[str]:
    # subprocess would look in the command's env and cwd, not in the caller's.
    found = shutil.which(binary)
    if found is None:
        raise MemcapError(f"{binary} was not found; install it, or pass binary=PATH")
    argv = [os.path.abspath(found), "run", "--quiet", "--output=stream"]
    argv.append(f"--report-fd={report_fd}")
    if memory is not None:
        argv.append(f"--memory={memory}")
    if timeout is not None:
        if not timeout > 0:
            raise ValueError(f"timeout is {timeout}; give seconds above 0, or None")
        argv.append(f"--timeout={max(timeout, 0.001):.3f}")
    if isinstance(command, str):
        return [*argv, *flags, f"--command={command}"]
    return [*argv, *flags, "--", *command]


def _result(file: IO[bytes], status: int, stdout: bytes, stderr: bytes) -> Result:
    file.seek(0)
    try:
        report = json.load(file)
    except ValueError:
        said = stderr[-500:].decode(errors="replace")
        raise MemcapError(f"no report; status {status}: {said}") from None
    if report["exit_code"] == 125 and report["error"]:
        raise MemcapError(report["error"])
    verdict, hint = report["verdict"], report["hint"]
    return Result(verdict, report["exit_code"], hint, stdout, stderr, report)
