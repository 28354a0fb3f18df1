from pathlib import Path

import pytest

from tests.rig import tools

SAXPY = tools.CHECKOUT / "gpubench" / "template" / "kernels" / "saxpy"
RELEASED = Path(__file__).parent / "programs" / "released_saxpy.cu"


@pytest.mark.parametrize("program", ["model", "pacing"])
def test_sampling_pacing_and_the_reserve_hold_on_a_model_of_a_shared_gpu(toolchain, program):
    outcome = toolchain.run(toolchain.program(program))
    assert outcome.status == 0, outcome.output


@pytest.mark.parametrize("bench", [SAXPY / "bench.cu", RELEASED], ids=["today's", "as released"])
def test_without_a_gpu_the_example_kernel_still_times_its_cpu_variant(toolchain, bench):
    program = toolchain.program(bench.stem, bench, SAXPY / "saxpy.cu", f"-I{SAXPY}")
    outcome = toolchain.run(program)
    statuses = {name: result["status"] for name, result in outcome.variants.items()}
    assert outcome.status == 0
    assert statuses == {"cpu": "passed", "naive": "skipped", "wide": "skipped"}


def test_a_c_program_built_against_the_released_header_still_runs(toolchain):
    outcome = toolchain.run(toolchain.program("released_c", RELEASED.with_name("released.c")))
    statuses = {name: result["status"] for name, result in outcome.variants.items()}
    assert statuses == {"right": "passed", "lazy": "failed"}
