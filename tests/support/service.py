"""The command line as a user runs it: in a process of its own."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from tests.support.java_cluster import free_ports
from tests.support.waiting import wait_for

EXECUTABLE = str(Path(sysconfig.get_path("scripts"), "eigenstream"))


def _environment(extra):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("EIGENSTREAM_")}
    return inherited | dict(extra or {})


def command_of(source=None, env=None):
    """The command and its environment: for this code, or for the checkout of another release at `source`."""
    paths = {"PYTHONPATH": os.pathsep.join(str(Path(source, each)) for each in ("core", "service"))} if source else {}
    return [EXECUTABLE], _environment(paths | dict(env or {}))


def eigenstream(*arguments, env=None, timeout=120, **options):
    """Run a command to its end, and return the `CompletedProcess` with its output as text."""
    command = [EXECUTABLE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=_environment(env), timeout=timeout, **options)


class Service:
    """`eigenstream run`, started at once. Leaving the `with` block kills it; a failure shows its log."""

    def __init__(self, bootstrap, topic, *flags, env=None, source=None):
        [self.port] = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = tempfile.NamedTemporaryFile(prefix="eigenstream-", suffix=".log")  # noqa: SIM115
        command, env = command_of(source, env)
        command += ["run", "--bootstrap-server", bootstrap, "--topic", topic]
        command += ["--http-address", f"127.0.0.1:{self.port}", *map(str, flags)]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log, env=env)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(self.output[-6000:], file=sys.stderr)
        self._log.close()

    @property
    def output(self):
        """Standard output and standard error so far."""
        return Path(self._log.name).read_text()

    def get(self, path):
        """(status, text), with status None while nothing listens."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(self.url + path, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, series):
        """The value of one series, written as /metrics writes it, or None."""
        match = re.search(rf"^{re.escape(series)} (\S+)$", self.get("/metrics")[1], re.MULTILINE)
        return float(match[1]) if match else None

    def wait_for(self, condition, what="the condition", timeout=90):
        """As `waiting.wait_for`, but fail at once if the service exits."""

        def holds():
            if self.process.poll() is not None:
                raise RuntimeError(f"the service exited with {self.process.returncode}:\n{self.output[-6000:]}")
            return condition()

        return wait_for(holds, what, timeout, interval=0.1)

    def wait_until_ready(self):
        self.wait_for(lambda: self.get("/readyz")[0] == 200, "the service to be ready")
        return self

    def wait(self, timeout=120):
        """The exit status."""
        return self.process.wait(timeout)

    def stop(self, timeout=60):
        """SIGTERM, then the exit status."""
        self.process.terminate()
        return self.wait(timeout)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)
