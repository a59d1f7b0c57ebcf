// Prints what an 8 B put to a rank on the node costs, in C++ and through the C interface.
//   mpiexec -n 2 put_cost
#include <transom/mpi.hpp>
#include <transom/transom.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

namespace {

constexpr std::size_t slots = 64;
constexpr std::size_t puts_in_batch = 20'000;
constexpr int batches = 200;

/// Lowers `best` to the nanoseconds that a put takes in one batch.
template <class Put>
[[gnu::noinline]] void measure(double& best, Put put) {
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < puts_in_batch; ++i) put(i % slots);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  best = std::min(best, time.count() / puts_in_batch);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  transom::Engine dma(area);
  const auto inbox = area.allocate<double>(slots);
  const int peer = area.size() - 1;
  const std::array<double, 1> value{1.5};

  transom_area* c_area = nullptr;
  transom_engine* c_dma = nullptr;
  transom_buffer* c_inbox = nullptr;
  transom_or_abort(transom_area_create(MPI_COMM_WORLD, nullptr, &c_area));
  transom_or_abort(transom_engine_create(c_area, &c_dma));
  transom_or_abort(transom_allocate(c_area, TRANSOM_DOUBLE, 1, &slots, nullptr, &c_inbox));
  const auto make_views = [&](std::size_t slot, transom_view& to, transom_view& from) {
    return transom_buffer_on(c_inbox, peer, &to) | transom_view_slice(&to, 0, slot, 1, 1) |
           transom_view_of(value.data(), TRANSOM_DOUBLE, 1, &from);
  };

  const auto to = inbox.on(peer).slice(0, 1);
  transom_view c_to;
  transom_view c_from;
  int failures = make_views(0, c_to, c_from);
  std::array<double, 5> best{1e9, 1e9, 1e9, 1e9, 1e9};
  for (int batch = 0; batch < batches && area.rank() == 0; ++batch) {
    measure(best[0], [&](std::size_t) { dma.put(to, value); });
    measure(best[1],
            [&](std::size_t) { failures |= transom_put(c_dma, &c_to, &c_from, nullptr, nullptr); });
    measure(best[2], [&](std::size_t slot) { dma.put(inbox.on(peer).slice(slot, 1), value); });
    measure(best[3], [&](std::size_t slot) {
      transom_view far;
      transom_view near;
      failures |= make_views(slot, far, near);
      failures |= transom_put(c_dma, &far, &near, nullptr, nullptr);
    });
    measure(best[4], [&](std::size_t slot) {
      failures |= transom_put_flat(c_dma, c_inbox, peer, slot, value.data(), 1, nullptr, nullptr);
    });
  }
  dma.fence();
  transom_or_abort(failures != 0 ? TRANSOM_ERROR_OTHER : transom_fence(c_dma));
  if (area.rank() == 0) {
    std::printf("ns for an 8 B put         C++       C   C - C++\n");
    std::printf("views made beforehand %7.1f %7.1f %9.1f\n", best[0], best[1], best[1] - best[0]);
    std::printf("transom_put_flat      %7.1f %7.1f %9.1f\n", best[2], best[4], best[4] - best[2]);
    std::printf("views made each time  %7.1f %7.1f %9.1f\n", best[2], best[3], best[3] - best[2]);
  }
  transom_engine_destroy(c_dma);
  transom_buffer_destroy(c_inbox);
  transom_area_destroy(c_area);
  MPI_Finalize();
}
