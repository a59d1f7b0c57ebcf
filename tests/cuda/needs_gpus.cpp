// needs_gpus COUNT COMMAND...: runs the command if this machine has that many GPUs, or else skips.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <cstdio>
#include <string>

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  if (argc < 3) return 2;
  int count = 0;
  if (const cudaError_t code = cudaGetDeviceCount(&count); code != cudaSuccess) {
    std::printf("skipped: there is no GPU: %s\n", cudaGetErrorString(code));
    return skipped;
  }
  if (count < std::stoi(argv[1])) {
    std::printf("skipped: this needs %s GPUs, and there are %d\n", argv[1], count);
    return skipped;
  }
  execvp(argv[2], &argv[2]);
  std::perror(argv[2]);
  return 1;
}
