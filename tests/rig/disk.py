"""A small disk that can really fill up: a tmpfs that only this process and its children see."""

import ctypes
import os

import pytest

_CLONE_NEWNS = 0x20000
_MS_REC, _MS_SLAVE = 0x4000, 0x80000
_MNT_DETACH = 2


class Disk:
    """Covers the folder `path`. Skips the test where a mount namespace is not permitted.

    Only this thread moves into the namespace, so make the disk before an sshd that is to see it.
    """

    def __init__(self, path, size="64m"):
        self.path, self._filler = path, path / "__pycache__/filler"  # which no sync sends
        self._libc = libc = ctypes.CDLL(None, use_errno=True)
        path.mkdir(parents=True, exist_ok=True)
        if (
            not hasattr(libc, "unshare")
            or libc.unshare(_CLONE_NEWNS)
            or libc.mount(None, b"/", None, _MS_REC | _MS_SLAVE, None)
            or libc.mount(b"tmpfs", bytes(path), b"tmpfs", 0, f"size={size},mode=755".encode())
        ):
            pytest.skip(f"cannot mount a private tmpfs: {os.strerror(ctypes.get_errno())}")

    def fill(self, leaving=0):
        """Takes all the space but `leaving` bytes."""
        self.free()
        self._filler.parent.mkdir(exist_ok=True)
        space = os.statvfs(self.path)
        with self._filler.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, space.f_bavail * space.f_frsize - leaving)

    def free(self):
        self._filler.unlink(missing_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._libc.umount2(bytes(self.path), _MNT_DETACH)
