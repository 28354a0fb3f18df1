# CMake tries the compiler with the architectures that are set before project(). The host's nvcc may
# not know those, and `native` needs a card. One such as 90a stays: it says what the code needs.
if(NOT CMAKE_CUDA_ARCHITECTURES MATCHES "[0-9][af](-|;|$)")
  set(CMAKE_CUDA_ARCHITECTURES "${GPUBENCH_ARCHITECTURES}")
endif()
