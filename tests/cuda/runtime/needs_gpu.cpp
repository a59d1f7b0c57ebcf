// needs_gpu COMMAND...: runs the command if this machine has a GPU, or else skips.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <cstdio>

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  if (argc < 2) return 2;
  int count = 0;
  if (const cudaError_t code = cudaGetDeviceCount(&count); code != cudaSuccess) {
    std::printf("skipped: there is no GPU: %s\n", cudaGetErrorString(code));
    return skipped;
  }
  execvp(argv[1], &argv[1]);
  std::perror(argv[1]);
  return 1;
}
