"""verify_attn as a plugin of SGLang's. See docs/guides/kernel-in-sglang.md.

SGLang calls `register` in each of its processes, since the .dist-info folder beside this one
names it.
"""

import multiprocessing
import os
import sys
from pathlib import Path

import sglang
from sglang.srt.plugins.hook_registry import HookRegistry, HookType

# What a hook's arguments mean is SGLang's private affair: read a version's source before adding it.
SERVED_VERSIONS = ("0.5.11",)
BACKEND = "sglang.srt.layers.attention.triton_backend.TritonAttnBackend"


def register() -> None:
    # SGLang logs an exception and goes on without the plugin. It does not catch an exit.
    if sglang.__version__.partition("+")[0] not in SERVED_VERSIONS:
        served = ", ".join(SERVED_VERSIONS)
        sys.exit(f"error: verify_attn's plugin is for SGLang {served}, not {sglang.__version__}")
    if "GPUBENCH_LIB" not in os.environ:
        sys.exit("error: verify_attn needs GPUBENCH_LIB: give the recipe `kernels: [verify_attn]`")

    sys.path.append(str(Path(__file__).parents[2] / "ddtree"))  # for its binding
    from .attention import take_over

    HookRegistry.register(f"{BACKEND}.__init__", take_over, HookType.AFTER)
    if not multiprocessing.parent_process():
        print("verify_attn is loaded, and acts only where the attention backend is triton")
