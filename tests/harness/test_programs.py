from tests.rig import tools

SAXPY = tools.CHECKOUT / "gpubench" / "template" / "kernels" / "saxpy"


def test_sampling_pacing_and_the_reserve_hold_on_a_model_of_a_shared_gpu(toolchain):
    outcome = toolchain.run(toolchain.program("model"))
    assert outcome.status == 0, outcome.output


def test_without_a_gpu_the_example_kernel_still_times_its_cpu_variant(toolchain):
    outcome = toolchain.run(toolchain.program("saxpy", SAXPY / "bench.cu", SAXPY / "saxpy.cu"))
    statuses = {name: result["status"] for name, result in outcome.variants.items()}
    assert outcome.status == 0
    assert statuses == {"cpu": "passed", "naive": "skipped", "wide": "skipped"}
