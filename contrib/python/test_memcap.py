"""Tests against the real binary; integration/python_test.go runs them."""

import asyncio
import os
import signal
import sys
import tempfile
import time
import unittest
from pathlib import Path

import memcap

HOG = [sys.executable, "-c", "import time; x = b'x' * (200 << 20); time.sleep(20)"]
WATCH = ["--backend=watch"]
STUBBORN = "trap '' TERM; setsid sleep 300 & echo $! >new; mv new pid; wait"


class Client(unittest.IsolatedAsyncioTestCase):
    def assert_gone(self, directory: str) -> None:
        process = Path("/proc", Path(directory, "pid").read_text().strip())
        deadline = time.monotonic() + 60
        while process.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertFalse(process.exists())

    async def test_bytes_and_status(self) -> None:
        line, data = "cat; echo e >&2; exit 125", os.urandom(300_000)
        for got in (
            memcap.run(line, input=data, flags=WATCH),
            await memcap.run_async(line, input=data, flags=WATCH),
        ):
            self.assertEqual((got.verdict, got.exit_code), ("failed", 125))
            self.assertEqual((got.stdout, got.stderr, got.hint), (data, b"e\n", None))

    async def test_hog(self) -> None:
        for got in (
            memcap.run(HOG, memory="64M", flags=["--backend=rlimit"]),
            await memcap.run_async(HOG, memory=64 << 20, flags=WATCH),
        ):
            self.assertEqual((got.verdict, got.report["cause"]), ("oom", "limit"))
            self.assertRegex(got.hint or "", r"^\[OOM\].*64M")

    def test_errors(self) -> None:
        with self.assertRaisesRegex(memcap.MemcapError, "did you mean 512M"):
            memcap.run("true", memory=512, flags=WATCH)
        with self.assertRaisesRegex(memcap.MemcapError, "no report"):
            memcap.run("true", binary="false")
        with self.assertRaises(ValueError):
            memcap.run("true", timeout=0, flags=WATCH)
        self.assertEqual(memcap.run(["/no/such"], flags=WATCH).exit_code, 127)

    async def test_the_binary_is_found_whatever_the_env(self) -> None:
        env = {"PATH": "/nowhere", "A": "b", "MEMCAP_CONFIG": os.devnull}
        argv = ["/bin/sh", "-c", "echo $A"]
        for got in (
            memcap.run(argv, env=env, flags=WATCH),
            await memcap.run_async(argv, env=env, flags=WATCH),
        ):
            self.assertEqual(got.stdout, b"b\n")
        with self.assertRaisesRegex(memcap.MemcapError, "not found"):
            memcap.run("true", binary="no-such-memcap")

    def test_timeout(self) -> None:
        got = memcap.run("sleep 300 & wait", timeout=0.2, flags=WATCH)
        self.assertEqual((got.verdict, got.exit_code), ("timeout", 124))

    async def test_cancelling_ends_the_tree(self) -> None:
        with tempfile.TemporaryDirectory() as cwd:
            task = asyncio.create_task(memcap.run_async(STUBBORN, cwd=cwd, flags=WATCH))
            while not task.done() and not Path(cwd, "pid").exists():
                await asyncio.sleep(0.01)
            task.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await task
            self.assert_gone(cwd)

    def test_an_interrupt_ends_the_tree(self) -> None:
        line = STUBBORN.replace("wait", f"sleep 0.1; kill -INT {os.getpid()}; wait")
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, previous)
        with tempfile.TemporaryDirectory() as cwd:
            with self.assertRaises(KeyboardInterrupt):
                memcap.run(line, cwd=cwd, flags=WATCH)
            self.assert_gone(cwd)
