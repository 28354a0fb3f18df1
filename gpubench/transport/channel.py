"""A command on the host, read from the point where the login shell's own chatter ends."""

import threading
import time
from collections.abc import Callable, Sequence

from gpubench.contract.errors import HostError
from gpubench.contract.events import Emit, Note, unheard
from gpubench.transport.pipe import HELD_S, Transport

_MARKER = "<gpubench-begins>"
_SKIPPED_BYTES = 4096


class Channel:
    def __init__(self, transport: Transport, host: str, script: str, emit: Emit = unheard) -> None:
        """`script` is in POSIX shell."""
        self._host = host
        self._pipe = transport.open(f"echo '{_MARKER}'; {script}", emit)
        self._buffer = bytearray()
        self._skipped = b""  # the end of what came before the latest marker
        self._writing = threading.Lock()

    def write(self, data: bytes) -> bool:
        """False if the link is down; reading then tells why."""
        with self._writing:
            try:
                self._pipe.write(data)
            except OSError:
                return False
        return True

    def begin(self, timeout_s: float, emit: Emit = unheard) -> None:
        """Waits for the command to start. `emit` is told what a shell says that holds it up."""
        due, shown = time.monotonic() + HELD_S, set[str]()

        def tell() -> None:
            nonlocal due
            if time.monotonic() > due:
                if news := [line for line in self.errors().splitlines() if line not in shown]:
                    emit(Note("\n".join(news)))
                shown.update(news)
                due = time.monotonic() + HELD_S

        self.skip_to([f"{_MARKER}\n".encode()], timeout_s, tell)
        self._skipped = b""

    def skip_to(
        self, markers: Sequence[bytes], timeout_s: float, tick: Callable[[], None] = lambda: None
    ) -> bytes:
        """Reads past one of `markers`, and returns it. A greeting or a wrapper may come before."""
        deadline, self._skipped = time.monotonic() + timeout_s, b""
        while not (found := [marker for marker in markers if marker in self._buffer]):
            if time.monotonic() > deadline:
                raise self._silent(timeout_s)
            tick()
            begun = (m[:size] for m in markers for size in range(len(m)))
            self._skip(len(self._buffer) - max(map(len, filter(self._buffer.endswith, begun))))
            self._receive()
        self._skip(self._buffer.index(found[0]))
        self._take(len(found[0]))
        return found[0]

    def read(self, size: int, timeout_s: float, tick: Callable[[], None]) -> bytes:
        """Exactly `size` bytes. Calls `tick` several times a second while it waits."""
        heard = time.monotonic()
        while len(self._buffer) < size:
            tick()
            listening = time.monotonic()
            if self._receive():
                heard = time.monotonic()
            elif listening - heard > timeout_s:
                raise self._silent(timeout_s)
        return self._take(size)

    def read_some(self, timeout_s: float) -> bytes | None:
        """As `Pipe.read`."""
        return self._take(len(self._buffer)) or self._pipe.read(timeout_s)

    def close_input(self) -> None:
        self._pipe.close_input()

    def close(self) -> None:
        self._pipe.close()

    def errors(self) -> str:
        """What the host has said besides its answer, on either stream."""
        streams = (self._skipped.decode(errors="replace").strip(), self._pipe.errors())
        return "\n".join(filter(None, streams)).replace("\r\n", "\n")

    def _skip(self, size: int) -> None:
        self._skipped = (self._skipped + self._take(size))[-_SKIPPED_BYTES:]

    def _take(self, size: int) -> bytes:
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def _receive(self) -> bool:
        """Whether anything came within a moment."""
        data = self._pipe.read(0.1)
        if data == b"":
            raise HostError(
                "the connection to the host was lost",
                where=self._host,
                evidence=self.errors(),
                fix="run the command again; `gpubench pull` fetches a run that was cut short",
            )
        self._buffer += data or b""
        return data is not None

    def _silent(self, timeout_s: float) -> HostError:
        return HostError(
            f"the host has not answered for {timeout_s:.0f} s",
            where=self._host,
            evidence=self.errors(),
            fix="check the network, then run the command again",
        )
