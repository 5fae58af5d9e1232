"""A command that keeps running, with its output on a pipe or on a terminal."""

import os
import pty
import re
import signal
import subprocess
import threading
from contextlib import suppress

from tests.support.service import EXECUTABLE
from tests.support.waiting import wait_for


class Running:
    def __init__(self, *arguments, terminal=False):
        reader, writer = pty.openpty() if terminal else os.pipe()
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "110", "LINES": "40"}
        # A test run that was started in the background ignores Ctrl-C, and its children would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.process = subprocess.Popen(
            [EXECUTABLE, *arguments], stdin=subprocess.DEVNULL, stdout=writer, stderr=writer, env=environment
        )
        os.close(writer)
        self.raw = b""
        self._reading = threading.Thread(target=self._read, args=(reader,))
        self._reading.start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.kill()
        self.wait()
        if failure:
            print(self.text[-4000:])

    @property
    def text(self):
        """The output so far, without colours and cursor movements."""
        return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|\r", "", self.raw.decode(errors="replace"))

    def wait_for(self, pattern):
        wait_for(lambda: re.search(pattern, self.text) or not self._reading.is_alive(), pattern, interval=0.2)
        match = re.search(pattern, self.text)
        assert match, f"the command ended without printing {pattern}"
        return match

    def interrupt(self):
        """Ctrl-C, then the exit status."""
        self.process.send_signal(signal.SIGINT)
        return self.wait()

    def wait(self):
        status = self.process.wait(60)
        self._reading.join()
        return status

    def _read(self, reader):
        # A terminal whose command has ended raises, where a pipe gives an empty read.
        with suppress(OSError):
            while chunk := os.read(reader, 65536):
                self.raw += chunk
        os.close(reader)
