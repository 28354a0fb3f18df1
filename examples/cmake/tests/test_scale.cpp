#include <cstring>

#include "scale.h"

int main(int argc, char** argv) {
  if (argc > 1 && !std::strcmp(argv[1], "grid"))
    return blocks_for(kBlock) != 1 || blocks_for(kBlock + 1) != 2;
  if (!has_gpu()) return 77;

  const int count = 1000;
  float* values;
  if (cudaMallocManaged(reinterpret_cast<void**>(&values), count * sizeof(float))) return 1;
  for (int i = 0; i < count; ++i) values[i] = i;
  scale(values, count, 2);
  if (cudaDeviceSynchronize()) return 1;
  for (int i = 0; i < count; ++i)
    if (values[i] != 2 * i) return 1;
}
