#pragma once

#include "python/view.hpp"

#include <array>
#include <deque>
#include <unordered_map>

namespace transom::python {

/// Whether a request was complete when its call returned.
[[nodiscard]] inline bool is_complete(const transom_request& request) noexcept {
  return (request.words[0] | request.words[1] | request.words[2]) == 0;
}

/// An engine's unfinished requests, each with the objects whose memory it may still use.
///
/// Releasing an object may run any Python code. So the calls here only move objects to a
/// `Released`, which the caller destroys once its Call has ended.
class PendingRequests {
 public:
  using Serial = std::uint64_t;
  using Released = std::vector<nb::object>;
  using Objects = std::array<nb::object, 4>;

  /// `rank` is the request's one target, or -1.
  Serial add(const transom_request& request, Objects objects, const Footprint& footprint, int rank);

  /// Tests the requests, if there are many or they hold much memory.
  void prune(Call& call, Released& released) {
    if (entries_.size() >= most_entries_ || bytes_ >= most_bytes_) test_all(call, released);
  }

  /// For one request that is complete, for those to a rank, and for all.
  void release(Serial serial, Released& released);
  void release_to(int rank, Released& released);
  void release_all(Released& released);

 private:
  struct Entry {
    transom_request request;
    Objects objects;
    const void* block;
    int rank;
    bool is_held = true;
  };

  struct Block {
    std::size_t bytes = 0;
    std::size_t entries = 0;
  };

  void test_all(Call& call, Released& released);

  static constexpr std::size_t usual_entries = 1024;
  static constexpr std::size_t usual_bytes = std::size_t{64} << 20U;
  std::deque<Entry> entries_;
  Serial oldest_ = 0;
  std::unordered_map<const void*, Block> blocks_;
  std::size_t bytes_ = 0;  // of all those blocks
  std::size_t most_entries_ = usual_entries;
  std::size_t most_bytes_ = usual_bytes;
};

}  // namespace transom::python
