"""A loopback port that hands each connection to a function."""

import socket
import threading
from contextlib import suppress


class Listener:
    """Listens from the moment it is made, so there is no race for the port and no wait for it."""

    def __init__(self, serve):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self._thread = threading.Thread(target=self._accept, args=[serve], daemon=True)
        self._thread.start()

    def _accept(self, serve):
        while True:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                return
            serve(connection)

    def close(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # close alone would not wake accept
        self._thread.join()
        self._socket.close()
