// Stands in for a model server: replays one CUDA graph back to back, and prints the monotonic times
// at which each step began and ended. With the arguments BUSY and IDLE, in seconds, it works and
// rests by turns. It stops when its standard input closes.
#include <poll.h>
#include <time.h>

#include <cstdio>
#include <cstdlib>

// A step is about 19 ms on an H100.
constexpr int kLayers = 200, kThreads = 256;
constexpr size_t kCount = 8 << 20;

#define CHECK(call)                                                      \
  if (cudaError_t status = (call)) {                                     \
    std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(status)); \
    std::exit(1);                                                        \
  }

__global__ void layer(uint4* state) {
  uint4& value = state[blockIdx.x * kThreads + threadIdx.x];
  const uint4 old = value;
  value = {old.y + 1, old.z * 3, old.w ^ threadIdx.x, old.x + blockIdx.x};
}

double now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int count, char** arguments) {
  const double busy = count == 3 ? std::atof(arguments[1]) : 0;
  const int idle_ms = count == 3 ? 1e3 * std::atof(arguments[2]) : 0;
  uint4* state;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t step;
  CHECK(cudaMalloc(&state, kCount * sizeof(uint4)));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < kLayers; ++i) layer<<<kCount / kThreads, kThreads, 0, stream>>>(state);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&step, graph, 0));

  for (pollfd input{0, POLLIN, 0}; poll(&input, 1, idle_ms) == 0;) {
    const double woke = now();
    do {
      const double began = now();
      CHECK(cudaGraphLaunch(step, stream));
      CHECK(cudaStreamSynchronize(stream));
      std::printf("%.6f %.6f\n", began, now());
      std::fflush(stdout);
    } while (now() - woke < busy);
  }
}
