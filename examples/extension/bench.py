import sys

import torch
from fast_ops import square_
from torch.utils.benchmark import Timer

if not torch.cuda.is_available():
    print("there is no GPU")
    sys.exit(77)

for count in (1 << 20, 1 << 24):
    values = torch.ones(count, device="cuda")
    for name, function in (("torch", torch.square_), ("ours", square_)):
        timer = Timer("function(values)", globals={"function": function, "values": values})
        print(f"n={count} {name} {timer.timeit(200).median * 1e6:.3f} us")
