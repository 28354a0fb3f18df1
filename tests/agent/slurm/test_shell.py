from tests.rig.terminal import Keyboard
from tests.rig.waiting import wait_until


def test_a_shell_is_on_the_login_node_unless_it_locks_a_card(cluster, login):
    done = login.run("shell", input="echo job ${SLURM_JOB_ID:-none}\n")
    assert done.stdout == "job none\n"
    assert "on the login node" in done.stderr

    other = cluster.occupy(1)
    with Keyboard(login, "shell", "--lock", rows=30, columns=90) as keys:
        keys.type("echo job $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES $(stty size); sleep 300\n")
        keys.expect(rf"job \d+ {login.smi.state['cards'][1]['uuid']} 30 90")
        wait_until(lambda: "sleep 300" in login.processes().values(), "sleep to start")
        keys.type("\x03")
        wait_until(lambda: "sleep 300" not in login.processes().values(), "Ctrl-C to end it")
        keys.type("exit 4\r")
        assert keys.wait() == 4
    wait_until(lambda: list(cluster.jobs()) == [other], "the allocation to be given back")
