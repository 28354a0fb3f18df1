#include <ATen/core/Tensor.h>
#include <Python.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include "square.h"

static void square_in_place(at::Tensor& tensor) {
  TORCH_CHECK(tensor.is_contiguous(), "the tensor must be contiguous");
  float* values = tensor.data_ptr<float>();
  if (tensor.is_cuda())
    return square_on_gpu(values, tensor.numel(), c10::cuda::getCurrentCUDAStream());
  for (int64_t i = 0; i < tensor.numel(); ++i) values[i] = square(values[i]);
}

TORCH_LIBRARY(fast_ops, library) { library.def("square_(Tensor(a!) x) -> ()", square_in_place); }

// Importing the module registers the operator.
PyMODINIT_FUNC PyInit__C() {
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1};
  return PyModule_Create(&module);
}
