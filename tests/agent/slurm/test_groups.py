import os
import signal

from tests.rig.groups import Group
from tests.rig.serving import SHORT
from tests.rig.waiting import wait_until

TELLING = 'echo "cards=$CUDA_VISIBLE_DEVICES."; exec python3 unruly.py'


def test_a_group_is_one_job_whose_cards_its_members_divide(cluster, login):
    prefill, decode = ({"command": TELLING, "gpus": gpus} for gpus in ([7], [4, 7]))
    group = Group(login, prefill=prefill, decode=decode, router={"gpus": []})
    other = cluster.occupy(1)
    launched = group.launch()
    assert sorted(cluster.jobs()) == sorted([other, launched["server"]["slurm_job"]])
    assert [member["gpus"] for member in launched["members"]] == [[1], [2, 1], []]
    assert {"prefill | cards=1.", "decode  | cards=2,1."} <= {
        *login.run("logs", "pd").stdout.splitlines()
    }
    login.run("load", "pd", *SHORT)

    (pid,) = (pid for pid, words in login.processes().items() if "paced_server.py" in words)
    os.kill(pid, signal.SIGSTOP)
    assert group.states() == ["unhealthy", "ready", "ready", "unhealthy"]
    os.kill(pid, signal.SIGCONT)
    login.run("stop", "pd")
    assert group.states() == ["stopped"] * 4
    wait_until(lambda: list(cluster.jobs()) == [other])
