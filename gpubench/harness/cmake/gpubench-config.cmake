# What find_package(gpubench) reads in a `cmake` target. gpubench compiles the archive itself, so that
# none of the project's flags, such as --use_fast_math, reaches the harness's checks.
if(NOT TARGET gpubench::harness)
  get_filename_component(gpubench_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../include" ABSOLUTE)
  add_library(gpubench::harness STATIC IMPORTED GLOBAL)
  set_target_properties(gpubench::harness PROPERTIES
    IMPORTED_LOCATION "${GPUBENCH_HARNESS_ARCHIVE}"
    IMPORTED_LINK_INTERFACE_LANGUAGES CUDA
    INTERFACE_INCLUDE_DIRECTORIES "${gpubench_INCLUDE_DIR}"
    INTERFACE_COMPILE_FEATURES "cxx_std_17;cuda_std_17")
endif()
