"""A network between two loopback ports that can be slow, freeze or break."""

import queue
import socket
import threading
import time
from contextlib import suppress

from tests.rig.listener import Listener


class Link:
    """Forwards `port` to `target`. Bytes take half of `round_trip_s` each way, at any volume.

    As on a real network, TCP's handshake costs a new connection one round trip more.
    """

    def __init__(self, target, round_trip_s=0.0):
        self.round_trip_s = round_trip_s
        self._target = target
        self._flowing = threading.Event()
        self._flowing.set()
        self._sockets = []
        self._stranded = set()
        self._listener = Listener(lambda near: _spawn(self._carry, near))
        self.port = self._listener.port

    def freeze(self):
        """Holds everything back, even the news that one end has closed, like a dead Wi-Fi."""
        self._flowing.clear()

    def thaw(self):
        self._flowing.set()

    def strand(self):
        """The open connections go silent for good, and new ones work: the laptop has moved."""
        self._stranded.update(self._sockets)

    def cut(self):
        """Breaks the open connections; new ones work."""
        while self._sockets:
            _hang_up(self._sockets.pop(), socket.SHUT_RDWR)

    def close(self):
        self._listener.close()
        self.cut()
        self.thaw()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _carry(self, near):
        with near, suppress(OSError):
            self._sockets.append(near)
            time.sleep(self.round_trip_s)
            with socket.create_connection(("127.0.0.1", self._target)) as far:
                self._sockets.append(far)
                # The far end learns of the connection half a round trip after the near end.
                back = _spawn(self._pump, far, near, self.round_trip_s / 2)
                self._pump(near, far)
                back.join()

    def _pump(self, source, sink, after_s=0.0):
        time.sleep(after_s)
        in_flight = queue.Queue(maxsize=1024)
        delivery = _spawn(self._deliver, in_flight, sink)
        data = None
        while data != b"":
            try:
                data = source.recv(1 << 16)
            except OSError:
                data = b""
            in_flight.put((time.monotonic() + self.round_trip_s / 2, data))
        delivery.join()

    def _deliver(self, in_flight, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            due, data = in_flight.get()
            time.sleep(max(0.0, due - time.monotonic()))
            self._flowing.wait()
            if not data:
                _hang_up(sink, socket.SHUT_WR)
                return
            if sink not in self._stranded:
                with suppress(OSError):
                    sink.sendall(data)


def _spawn(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _hang_up(connection, how):
    with suppress(OSError):
        connection.shutdown(how)
