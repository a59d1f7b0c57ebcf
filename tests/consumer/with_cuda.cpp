// Run with no GPU visible, it must start, and be told so.
#include <transom/cuda.hpp>

int main() {
  try {
    const transom::DeviceArea area;
  } catch (const transom::CudaError&) {
    return 0;
  }
  return 1;
}
