from tests.rig import tools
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


def test_a_debugger_runs_in_an_allocation_that_ends_when_the_laptop_dies(cluster, login, nvcc):
    tools.need("gdb")
    login.write("main.cpp", "int main() {}")
    login.write("kernels/build.yaml", "targets: {t: {sources: [main.cpp], test: [{}]}}")
    with Keyboard(login, "debug", "t") as keys:
        keys.expect(r"\(gdb\) ")
        keys.type("show environment SLURM_JOB_ID\r")
        assert [keys.expect(r"SLURM_JOB_ID = (\d+)\r")[1]] == list(map(str, cluster.jobs()))
        keys.process.kill()
        wait_until(lambda: not cluster.jobs(), "the allocation to be given back")
    wait_until(lambda: not login.processes(), "everything to end")
