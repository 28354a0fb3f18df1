"""A pipe through a child process: a shell, or ssh."""

import os
import select
import subprocess
import time
from collections.abc import Sequence

_ERROR_BYTES = 4096


class ProcessPipe:
    def __init__(
        self, command: Sequence[str], cwd: str | None = None, stall_s: float | None = None
    ) -> None:
        """It is ended if it takes no data for `stall_s`."""
        # In a session of its own, Ctrl-C does not reach it, and the job can be ended in order.
        self._process = subprocess.Popen(
            command,
            cwd=cwd,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._in, self._out = self._process.stdin, self._process.stdout
        self._err = self._process.stderr
        self._errors, self._stall_s = b"", stall_s
        os.set_blocking(self._in.fileno(), False)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                if not select.select([], [self._in], [], self._stall_s)[1]:
                    self._process.terminate()
                    raise TimeoutError
                rest = rest[self._in.write(rest) or 0 :]
        except ValueError:
            raise BrokenPipeError("the pipe is closed") from None

    def read(self, timeout_s: float) -> bytes | None:
        deadline = time.monotonic() + timeout_s
        while True:
            streams = [stream for stream in (self._out, self._err) if not stream.closed]
            ready = select.select(streams, [], [], max(0, deadline - time.monotonic()))[0]
            if self._err in ready:
                self._read_errors()
            if self._out in ready:
                return os.read(self._out.fileno(), 1 << 20)
            if not ready:
                return None

    def close_input(self) -> None:
        self._in.close()

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
        for stream in (self._in, self._out, self._err):
            stream.close()

    def errors(self) -> str:
        deadline = time.monotonic() + 0.3
        while not self._err.closed and (left := deadline - time.monotonic()) > 0:
            if select.select([self._err], [], [], left)[0]:
                self._read_errors()
        return self._errors.decode(errors="replace").strip()

    def _read_errors(self) -> None:
        if data := os.read(self._err.fileno(), _ERROR_BYTES):
            self._errors = (self._errors + data)[-_ERROR_BYTES:]
        else:
            self._err.close()
