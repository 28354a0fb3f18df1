"""What the real run-time compilers would read and write in a patched launch."""

import json
from pathlib import Path

import yaml

from tests.engines.conftest import INSTALLED
from tests.rig.project import Project
from tests.rig.sglang import PATIENCE_S

ASK = """
import json, time, triton
from flashinfer.jit.norm import gen_norm_module
from sglang.jit_kernel.utils import KERNEL_PATH

norm = gen_norm_module()
sources = [KERNEL_PATH / "csrc/add_constant.cuh", norm.sources[0]]
caches = [triton.knobs.cache.dir, str(norm.get_library_path())]
print(json.dumps([[source.read_text()[-11:] for source in sources], caches]))
time.sleep(600)
"""


def test_compilers_find_the_patched_sources_and_caches_of_the_launchs_own(sglang, tmp_path):
    installed = Path(INSTALLED)
    with Project(tmp_path) as project:
        env = {"LD_LIBRARY_PATH": str(installed / "driver"), "FLASHINFER_CUDA_ARCH_LIST": "9.0a"}
        project.hosts(python=str(installed / "venv/bin/python"), env=env)
        project.run(
            "pull", "sglang:jit_kernel/csrc/add_constant.cuh", "flashinfer:data/csrc/norm.cu"
        )
        for source in project.root.glob(".gpubench/pulled/**/*.cu*"):
            source.write_text(f"{source.read_text()}// patched\n")
        project.run("diff", "-o", "cuda.diff")
        recipe = {"command": ["python", "-c", ASK], "patches": "cuda.diff"}
        project.write("ask.yaml", yaml.safe_dump(recipe | {"ready": {"log": r"^\[\["}}))
        launch = project.finish(project.start("launch", "ask.yaml", "--json"), 0, 2 * PATIENCE_S)
        folder = Path(json.loads(launch.stdout)["server"]["folder"])
        endings, caches = json.loads((folder / "server.log").read_text().splitlines()[-1])
    assert endings == ["// patched\n"] * 2
    assert [Path(cache).is_relative_to(folder) for cache in caches] == [True, True]
