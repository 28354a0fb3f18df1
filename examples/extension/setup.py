from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="fast_ops",
    packages=["fast_ops"],
    ext_modules=[CUDAExtension("fast_ops._C", ["csrc/ops.cpp", "csrc/square.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
