cmake_minimum_required(VERSION 3.21)
project(scale LANGUAGES CXX CUDA)

option(SCALE_TESTS "Build the tests and the bench" OFF)
set(SCALE_BLOCK 256 CACHE STRING "Threads in a block")
configure_file(src/config.h.in config.h)

add_library(scale STATIC src/scale.cu)
target_include_directories(scale PUBLIC src ${PROJECT_BINARY_DIR} ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})

if(SCALE_TESTS)
  enable_testing()
  add_executable(test_scale tests/test_scale.cpp)
  target_link_libraries(test_scale scale)
  add_test(NAME grid COMMAND test_scale grid)
  add_test(NAME values COMMAND test_scale values)
  set_tests_properties(values PROPERTIES SKIP_RETURN_CODE 77)

  add_executable(bench_scale bench/bench_scale.cpp)
  target_link_libraries(bench_scale scale)

  find_package(gpubench QUIET)
  if(gpubench_FOUND)
    add_executable(bench_checked EXCLUDE_FROM_ALL bench/bench_checked.cu)
    target_link_libraries(bench_checked scale gpubench::harness)
  endif()
endif()
