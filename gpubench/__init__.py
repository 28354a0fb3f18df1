"""Build, test and time CUDA kernels on a remote GPU host that is busy serving a model."""

__version__ = "0.1.0"
