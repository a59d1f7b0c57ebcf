#include "mpi/window/passive_progress.hpp"

#include "mpi/transport/factory.hpp"
#include "support/world.hpp"

namespace transom::test {
namespace {

class PassiveProgress : public WithArea {
 protected:
  /// What a new area finds, and whether it then has its window's first word zeroed.
  static std::optional<bool> find_out() {
    WindowArea fresh(MPI_COMM_WORLD, {.progress_thread = false});
    const detail::Window& window = *detail::Access::inside(fresh)->context("a test").pool.window(0);
    const std::optional<bool> found = window.has_passive_progress();
    EXPECT_EQ(window.own()[0], std::byte{0});
    fresh.close();
    return found;
  }

  const bool is_tried = !one_node && !detail::requested_route({}) &&
                        !detail::assumes_passive_progress && find_out().has_value();
};

TEST_F(PassiveProgress, IsNotFoundOverTcp) {
  SKIP_UNLESS(is_tried);
  EXPECT_EQ(find_out(), false);
  if (rank != 0) return;
  EXPECT_EQ(area.route(last), detail::progress_hook::is_available() ? Route::message : Route::rma);
}

TEST_F(PassiveProgress, IsFoundIfAnotherThreadDrivesMpi) {
  SKIP_UNLESS(is_tried && any_thread_may_enter_mpi());
  const std::jthread driver([](const std::stop_token& stop) {
    for (int found = 0; !stop.stop_requested(); std::this_thread::yield()) {
      MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
  });
  bool is_found = false;  // a busy machine may keep that thread from running in time
  for (int attempt = 0; attempt < 50 && !is_found; ++attempt) is_found = find_out() == true;
  EXPECT_TRUE(is_found);
}

}  // namespace
}  // namespace transom::test
