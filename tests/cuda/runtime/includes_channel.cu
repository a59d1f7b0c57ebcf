#include <transom/dma/device_channel.hpp>

__global__ void relay(transom::DeviceChannel<float> channel, const float* from) {
  channel.wait_next();
  channel.put(0, from, channel.size());
  channel.notify();
}
