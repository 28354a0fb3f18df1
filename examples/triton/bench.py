import sys
from functools import partial

import torch
from softmax import softmax
from triton.testing import do_bench

if not torch.cuda.is_available():
    print("there is no GPU")
    sys.exit(77)

for width in (1024, 8192):
    rows = torch.randn(4096, width, device="cuda")
    for name, function in (("torch", partial(torch.softmax, dim=1)), ("triton", softmax)):
        print(f"width={width} {name} {do_bench(partial(function, rows)):.5f} ms")
