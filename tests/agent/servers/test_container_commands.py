from types import SimpleNamespace

import pytest

from gpubench.agent.servers.containers import cards
from gpubench.agent.servers.containers.command_line import parse


@pytest.mark.parametrize(
    ("line", "client", "detached", "rest"),
    [
        ("docker run -itd --gpus all image -d", "docker", True, "image -d"),
        ("docker run -p80:80 -e -d --rm image -d", "docker", False, "image -d"),
        ("docker -H run container run -dp 80:80 image", "docker -H run", True, "image"),
        ("podman --remote --root=/r run --detach=false i", "podman --remote --root=/r", False, "i"),
        ("sudo -E -u me A=b /bin/docker run -d i", "sudo -E -u me A=b /bin/docker", True, "i"),
    ],
)
def test_a_command_line_is_read_as_its_client_reads_it(line, client, detached, rest):
    run = parse(line.split())
    assert (run.client, run.is_detached, run.rest) == (client.split(), detached, rest.split())
    assert run.line() == line.split()


@pytest.mark.parametrize(
    ("line", "action", "detached"),
    [
        ("docker container create --name c image", "create", False),
        ("docker start c", "start", True),
        ("podman start c -ai", "start", False),
        ("docker restart -t 5 c", "start", True),
        ("docker exec -it -w /run c run -d", "exec", False),
        ("docker compose -f up -p start up --wait", "compose", True),
        ("sudo docker-compose up llm -d", "compose", True),
        ("docker compose run --rm llm serve -d", "compose", False),
        ("podman kube play pod.yaml", "other", False),
    ],
)
def test_each_way_to_start_something_is_known(line, action, detached):
    command = parse(line.split())
    assert (command.action, command.is_detached) == (action, detached)
    assert command.line() == line.split()


@pytest.mark.parametrize(
    "line",
    ["docker", "docker logs run", "docker compose -f up down", "sudo ls docker run", "sudo -u"],
)
def test_other_commands_are_passed_on(line):
    assert parse(line.split()) is None


@pytest.mark.parametrize(
    ("options", "sees_all", "others"),
    [
        ("--gpus all,capabilities=compute", True, ""),
        ("--runtime nvidia", True, ""),
        ("--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=6", False, ""),
        ("--device nvidia.com/gpu=GPU-six", False, ""),
        ("--device /dev/infiniband", False, ""),
        ('--gpus "device=6,7"', False, "7"),
        ("--gpus 2", False, "0, 1"),
        ("-e NVIDIA_VISIBLE_DEVICES=GPU-other", False, "GPU-other"),
    ],
)
def test_a_container_keeps_to_the_recipes_cards(options, sees_all, others):
    command, env = parse(f"docker run {options} image".split()), {"CUDA_VISIBLE_DEVICES": "6"}
    site, recipe = SimpleNamespace(on_slurm=False), SimpleNamespace(gpus=("6",))
    launch = SimpleNamespace(plan=SimpleNamespace(site=site, recipe=recipe), gpus={"GPU-six": 6})
    assert cards.options(command, env) == (["--env=CUDA_VISIBLE_DEVICES=6"] if sees_all else [])
    conflict = cards.conflict(command, env, launch)
    assert f"would get GPU {others}, but" in conflict if others else not conflict
