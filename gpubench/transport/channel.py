"""A command on the host, read from the point where the login shell's own chatter ends."""

import threading
import time
from collections.abc import Callable

from gpubench.agent.errors import HostError
from gpubench.transport.pipe import Transport

_MARKER = "<gpubench-begins>"


class Channel:
    def __init__(self, transport: Transport, host: str, script: str) -> None:
        """`script` is one line of POSIX shell."""
        self._host = host
        self._pipe = transport.open()
        self._buffer = bytearray()
        self._writing = threading.Lock()
        self.write(f"echo '{_MARKER}'; {script}\n".encode())

    def write(self, data: bytes) -> bool:
        """False if the link is down; reading then tells why."""
        with self._writing:
            try:
                self._pipe.write(data)
            except OSError:
                return False
        return True

    def begin(self, timeout_s: float) -> None:
        """Waits for the command to start."""
        deadline = time.monotonic() + timeout_s
        while not self.read_line(deadline - time.monotonic()).endswith(f"{_MARKER}\n".encode()):
            pass

    def read_line(self, timeout_s: float) -> bytes:
        while b"\n" not in self._buffer:
            self._fill(timeout_s)
        return self._take(self._buffer.index(b"\n") + 1)

    def read(self, size: int, timeout_s: float, tick: Callable[[], None]) -> bytes:
        """Exactly `size` bytes. Calls `tick` several times a second while it waits."""
        while len(self._buffer) < size:
            self._fill(timeout_s, tick)
        return self._take(size)

    def read_some(self, timeout_s: float) -> bytes | None:
        """As `Pipe.read`."""
        return self._take(len(self._buffer)) or self._pipe.read(timeout_s)

    def close_input(self) -> None:
        self._pipe.close_input()

    def close(self) -> None:
        self._pipe.close()

    def errors(self) -> str:
        return self._pipe.errors()

    def _take(self, size: int) -> bytes:
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def _fill(self, timeout_s: float, tick: Callable[[], None] = lambda: None) -> None:
        deadline = time.monotonic() + timeout_s
        while True:
            tick()
            data = self._pipe.read(0.1)
            if data:
                self._buffer += data
                return
            if data is not None:
                raise HostError(
                    "the connection to the host was lost",
                    where=self._host,
                    evidence=self.errors(),
                    fix="run the command again; `gpubench pull` fetches a run that was cut short",
                )
            if time.monotonic() > deadline:
                raise HostError(
                    f"the host has not answered for {timeout_s:.0f} s",
                    where=self._host,
                    fix="check the network, then run the command again",
                )
