#include <transom/core.hpp>

#include <array>

int main() {
  std::array<int, 6> values{};
  return transom::view(values).shape(2, 3).transpose().extents()[0] == 3 ? 0 : 1;
}
