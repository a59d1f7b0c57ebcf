// A breadth-first search of a graph whose vertices are dealt out to the ranks. Each level is one
// exchange: ranks push the neighbours of their frontier to those vertices' owners, and the ones
// that are new make the next frontier.
#include <transom/mpi.hpp>

#include <array>
#include <cstdio>
#include <utility>
#include <vector>

constexpr std::size_t vertices = 5000;
constexpr int unreached = -1;

std::array<std::size_t, 2> neighbours(std::size_t v) {
  return {(v * v + 1) % vertices, (3 * v + 7) % vertices};
}

std::vector<int> serial_levels() {
  std::vector<int> level(vertices, unreached);
  std::vector<std::size_t> queue{0};
  level[0] = 0;
  for (std::size_t i = 0; i < queue.size(); ++i) {
    for (const std::size_t v : neighbours(queue[i])) {
      if (level[v] != unreached) continue;
      level[v] = level[queue[i]] + 1;
      queue.push_back(v);
    }
  }
  return level;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const transom::WindowArea area(MPI_COMM_WORLD);
  transom::Engine dma(area);
  transom::Mailbox<std::size_t> mail(dma);
  const auto ranks = static_cast<std::size_t>(area.size());

  std::vector<int> level(vertices / ranks + 1, unreached);  // vertex v is v / ranks on v % ranks
  std::vector<std::size_t> frontier;
  if (area.rank() == 0) mail.push(0, 0);
  int depth = 0;
  do {
    for (const std::size_t from : std::exchange(frontier, {})) {
      for (const std::size_t v : neighbours(from)) mail.push(static_cast<int>(v % ranks), v);
    }
    mail.exchange([&](int /*from*/, std::span<const std::size_t> reached) {
      for (const std::size_t v : reached) {
        if (level[v / ranks] != unreached) continue;
        level[v / ranks] = depth;
        frontier.push_back(v);
      }
    });
    ++depth;
  } while (dma.all_reduce(frontier.size(), transom::Op::sum) != 0);

  const std::vector<int> serial = serial_levels();
  bool right = true;
  for (auto v = static_cast<std::size_t>(area.rank()); v < vertices; v += ranks) {
    right = right && level[v / ranks] == serial[v];
  }
  std::printf("search of %d levels on rank %d: %s\n", depth - 1, area.rank(),
              right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
