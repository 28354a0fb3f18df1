"""CI has no GPU, so the compiler's report is its evidence that the kernels suit sm_120."""

import re

from tests.rig import tools


def test_every_kernel_compiles_without_spills_or_local_arrays(compiled):
    frames = re.findall(r"Function properties for (\S+)\n\s*(.*)", compiled.report)
    sources = "".join(path.read_text() for path in (tools.CHECKOUT / "kernels").glob("*/*.cu*"))
    kernels = set(re.findall(r"\b([a-z]+_kernel)\((?:const|Problem)", sources))

    assert {"flash_kernel", "merge_kernel", "warp_kernel", "block_kernel"} <= kernels
    for kernel in kernels:
        assert any(kernel in symbol for symbol, _ in frames), f"{kernel} was not compiled"
    for symbol, frame in frames:
        assert frame == "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads", symbol
