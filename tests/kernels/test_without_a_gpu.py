"""The whole tree of kernels as a new user meets it on a laptop."""

import shutil

from tests.rig import tools


def test_bench_builds_everything_checks_on_the_cpu_and_says_what_it_skipped(project, nvcc):
    shutil.copytree(tools.CHECKOUT / "kernels", project.root / "kernels")
    project.hosts(require_gpu=False)

    document = project.json("bench", "--peers", env={"CUDA_VISIBLE_DEVICES": ""})

    processes = document["run"]["hosts"][0]["revisions"][0]["processes"]
    passed = {process["name"] for process in processes if process["status"] == "passed"}
    targets = "tree_accept", "tree_build", "verify_attn"
    assert passed == {"verify_attn/bench", *(f"{target}/test_cpu" for target in targets)}
    for process in processes:
        assert process["name"] in passed or "no GPU" in process["reason"], process

    rows = {row["variant"]: row for row in document["tables"][0]["rows"]}
    assert rows["reference"]["median_us"] > 0
    assert (rows["flash"]["status"], rows["flash"]["reason"]) == ("skipped", "no GPU")
