from contextlib import closing

import pytest

from gpubench.transport.process import ProcessPipe


def test_a_write_to_a_frozen_link_ends_and_so_does_the_pipe():
    with closing(ProcessPipe(["sleep", "600"], stall_s=0.1)) as pipe:
        with pytest.raises(TimeoutError):
            pipe.write(bytes(1 << 20))
        assert pipe.read(60) == b""
