from importlib import import_module

import torch

import_module("fast_ops._C")

square_ = torch.ops.fast_ops.square_
