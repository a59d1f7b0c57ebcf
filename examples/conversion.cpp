// A two-sided program, converted in three steps that each leave it working. It smooths values on a
// ring, of which each rank has `n` cells between two ghosts.
#include <transom/mpi.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <span>
#include <utility>
#include <vector>

constexpr std::size_t n = 10;
constexpr std::uint64_t steps = 40;
using Field = std::vector<double>;

struct Ring {
  int left;
  int right;
};

void smooth(std::span<double> u) {
  double before = u[0];
  for (std::size_t i = 1; i + 1 < u.size(); ++i) {
    before = std::exchange(u[i], (before + 2 * u[i] + u[i + 1]) / 4);
  }
}

// The program as it was.
Field with_messages(Field u, Ring ring) {
  for (std::uint64_t step = 0; step < steps; ++step) {
    MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, ring.left, 0, &u[n + 1], 1, MPI_DOUBLE, ring.right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&u[n], 1, MPI_DOUBLE, ring.right, 0, u.data(), 1, MPI_DOUBLE, ring.left, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    smooth(u);
  }
  return u;
}

// 1. Expose the array as it is. Each send becomes a put, and the receives become a fence. A second
//    fence keeps the next puts off ghosts that are still being read.
Field with_fences(Field u, Ring ring, transom::WindowArea& area) {
  const auto all = area.expose(u);
  transom::Engine dma(area);
  for (std::uint64_t step = 0; step < steps; ++step) {
    dma.put_value(all.on(ring.left).slice(n + 1, 1), u[1]);
    dma.put_value(all.on(ring.right).slice(0, 1), u[n]);
    dma.fence();
    smooth(u);
    dma.fence();
  }
  return u;
}

// 2. Let the area allocate the target, which makes a put within a node a store. Signals wait only
//    for the neighbours. Steps alternate between two inboxes, so none has to be called free.
Field with_signals(Field u, Ring ring, transom::WindowArea& area) {
  const auto inbox = area.allocate<double>(4);
  const auto from_left = area.signal();
  const auto from_right = area.signal();
  transom::Engine dma(area);
  for (std::uint64_t step = 0; step < steps; ++step) {
    const std::size_t half = step % 2 * 2;
    dma.put_value(inbox.on(ring.left).slice(half + 1, 1), u[1], from_right);
    dma.put_value(inbox.on(ring.right).slice(half, 1), u[n], from_left);
    dma.wait(from_left, step + 1);
    dma.wait(from_right, step + 1);
    u[0] = inbox.span()[half];
    u[n + 1] = inbox.span()[half + 1];
    smooth(u);
  }
  return u;
}

// 3. Where the pattern is a halo, one call does all of that.
Field with_halo(Field u, transom::WindowArea& area) {
  const transom::Engine dma(area);
  transom::Halo halo(
      dma,
      transom::Grid<1>{.ranks = {area.size()}, .interior = {n}, .width = {1}, .periodic = {true}});
  for (std::uint64_t step = 0; step < steps; ++step) {
    halo.exchange(u);
    smooth(u);
  }
  return u;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  const Ring ring{(area.rank() + area.size() - 1) % area.size(), (area.rank() + 1) % area.size()};

  Field serial(n * static_cast<std::size_t>(area.size()) + 2);
  for (std::size_t i = 0; i < serial.size(); ++i) serial[i] = static_cast<double>(i * i % 17);
  const auto own = std::span(serial).subspan(n * static_cast<std::size_t>(area.rank()), n + 2);
  const Field initial(own.begin(), own.end());
  for (std::uint64_t step = 0; step < steps; ++step) {
    serial.front() = serial[serial.size() - 2];
    serial.back() = serial[1];
    smooth(serial);
  }

  bool right = true;
  for (const Field& u : {with_messages(initial, ring), with_fences(initial, ring, area),
                         with_signals(initial, ring, area), with_halo(initial, area)}) {
    right = right && std::ranges::equal(std::span(u).subspan(1, n), own.subspan(1, n));
  }
  std::printf("conversion on rank %d: %s\n", area.rank(), right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
