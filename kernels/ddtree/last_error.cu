#include "common/arguments.cuh"

const char* ddtree_last_error() { return ddtree::last_error; }
