import os

import torch

# Without a card, Triton's interpreter runs the kernel on the CPU.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
