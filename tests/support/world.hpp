/// \file
/// What the tests under MPI have in common.
#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/runtime/progress_hook.hpp"
#include "support/environment.hpp"
#include "support/matchers.hpp"
#include "support/spy.hpp"

#include <transom/mpi.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <numeric>
#include <thread>
#include <vector>

namespace transom::test {

/// `MPI_Wait`, yielding the core: the tests run more ranks than there are cores.
inline void finish(MPI_Request& request) {
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    std::this_thread::yield();
  }
}

/// A barrier that makes no call of the library's.
inline void barrier_in_plain_mpi() {
  MPI_Request request = MPI_REQUEST_NULL;
  spy::order_with_messages();
  PMPI_Ibarrier(MPI_COMM_WORLD, &request);
  finish(request);
  spy::order_with_messages();
}

inline std::int64_t sum_over_ranks(std::int64_t value) {
  MPI_Request request = MPI_REQUEST_NULL;
  spy::order_with_messages();
  PMPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD, &request);
  finish(request);
  spy::order_with_messages();
  return value;
}

inline bool any_thread_may_enter_mpi() {
  int level = 0;
  MPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

/// Whether threads other than the main one may, one at a time.
inline bool threads_may_take_turns_in_mpi() {
  int level = 0;
  MPI_Query_thread(&level);
  return level >= MPI_THREAD_SERIALIZED;
}

/// Lets the other ranks get ahead.
inline void dawdle() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

template <class T>
std::vector<T> counting(std::size_t count, T first) {
  std::vector<T> values(count);
  std::iota(values.data(), values.data() + count, first);
  return values;
}

template <class T>
std::vector<T> contents(const SharedBuffer<T>& buffer) {
  return {buffer.span().begin(), buffer.span().end()};
}

/// Compares bytes, as the tests are not optimized and an algorithm makes many calls per element.
template <class T>
bool is_filled_with(const SharedBuffer<T>& buffer, const T& value) {
  const std::span<const T> all = buffer.span();
  return all.empty() || (all[0] == value && std::memcmp(all.data(), all.data() + 1,
                                                        all.size_bytes() - sizeof(T)) == 0);
}

template <class T>
bool is_zeroed(const SharedBuffer<T>& buffer) {
  return is_filled_with(buffer, T());
}

/// An area on all ranks, by the route that `TRANSOM_ROUTE` names, and a ring of ranks. Tests share
/// the area, as building one is slow where MPI spins on too few cores.
class WithArea : public ::testing::Test {
 protected:
  static WindowArea& shared_area() {
    static WindowArea shared(MPI_COMM_WORLD);
    return shared;
  }

  ~WithArea() override { serve_until_all_arrive(); }

  /// A barrier that flushes nothing, and calls the library only where a target has to.
  void barrier() { is_any_mpi_call_enough ? barrier_in_plain_mpi() : serve_until_all_arrive(); }

  /// Whether copies to a rank are loads and stores.
  [[nodiscard]] bool is_direct(int peer) const {
    return area.route(peer) == Route::shared ||
           (by_gasnet && maps_neighbours && std::ranges::binary_search(area.node_ranks(), peer));
  }

  static int count_on_node() { return place_on_node().second; }
  static bool is_first_on_node() { return place_on_node().first == 0; }

  WindowArea& area = shared_area();
  Engine dma{area};
  const int rank = area.rank();
  const int size = area.size();
  const std::size_t me = static_cast<std::size_t>(rank);
  const std::size_t ranks = static_cast<std::size_t>(size);
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  const int last = size - 1;
  const bool one_node = count_on_node() == size;
  const bool all_shared = one_node && area.route(next) == Route::shared;
  const bool by_gasnet = area.route(next) == Route::gasnet;
  /// Whether the route is `rma`, and also sends batches as messages that it may revoke.
  const bool revokes = detail::Access::inside(area)->context("a test").claims.has_value();
  const bool maps_neighbours = !by_gasnet || !is_set("GASNET_SUPERNODE_MAXSIZE");
  const bool may_need_serving =
      by_gasnet || sum_over_ranks(area.route(next) == Route::message ? 1 : 0) != 0;
  const bool is_any_mpi_call_enough = !may_need_serving || detail::progress_hook::is_available();

 private:
  void serve_until_all_arrive() {
    MPI_Request request = MPI_REQUEST_NULL;
    spy::order_with_messages();
    PMPI_Ibarrier(MPI_COMM_WORLD, &request);
    Engine(area).wait(request);
    spy::order_with_messages();
  }

  static std::pair<int, int> place_on_node() {
    static const std::pair<int, int> place = [] {
      MPI_Comm node = MPI_COMM_NULL;
      std::pair<int, int> found;
      MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
      MPI_Comm_rank(node, &found.first);
      MPI_Comm_size(node, &found.second);
      MPI_Comm_free(&node);
      return found;
    }();
    return place;
  }
};

#define SKIP_UNLESS(condition) \
  if (!(condition)) GTEST_SKIP() << "needs " #condition

}  // namespace transom::test
