#pragma once

#include "core/copy/copy_plan.hpp"
#include "core/util/buffer_refs.hpp"
#include "core/util/byte_buffer.hpp"
#include "mpi/transport/batch/remote_error.hpp"
#include "mpi/transport/batch/wire.hpp"

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace transom::detail {

/// The far end of a request: a window, and what turns a plan's address into an offset in it.
struct FarEnd {
  std::uint16_t window;
  std::uintptr_t base;
};

/// Requests to one rank, encoded as wire.hpp says, with what it takes to complete them here.
/// Each plan holds at most `wire::largest_record` bytes.
class Batch {
 public:
  /// Data that travels as a message of its own.
  struct Bulk {
    std::span<std::byte> memory;
    bool incoming;
  };

  Batch(std::uint64_t batch_id, Bytes storage);

  /// A put that continues the one before it joins that one's record, and so does a small one that
  /// is of the same size.
  void put(const FarEnd& far, const CopyPlan& plan);
  void put(const FarEnd& far, std::uintptr_t address, std::span<const std::byte> data);
  void get(const FarEnd& far, const CopyPlan& plan);
  void accumulate(const FarEnd& far, const CopyPlan& plan, Scalar scalar, Op op);
  void accumulate(const FarEnd& far, std::uintptr_t element, const std::byte* operand,
                  Scalar scalar, Op op);
  void update(const FarEnd& far, std::uintptr_t element, const Update& how, std::uint64_t& held);
  void signal(const FarEnd& far, std::uintptr_t counter);
  void put_and_signal(const FarEnd& far, std::uintptr_t address, std::span<const std::byte> data,
                      const FarEnd& signal, std::uintptr_t counter);
  void bulk(const FarEnd& far, std::uintptr_t address, const Bulk& local);

  /// If the last record is a scatter, room for more of its entries; and then how far they have been
  /// filled in, and where the last one ends in its window. Returns the bytes added.
  [[nodiscard]] std::span<std::byte> room_to_scatter();
  std::size_t keep_scattered(const std::byte* filled, std::uint64_t last_end);

  /// The memory that it takes on its way there and back, roughly.
  [[nodiscard]] std::size_t weight() const noexcept {
    return message.size() + answer_bytes + deliveries.size() * sizeof(CopyPlan);
  }

  [[nodiscard]] std::span<const std::byte> records() const noexcept {
    return message.span().subspan(sizeof(wire::Envelope));
  }

  /// Copies the data of an answer, `answer_bytes` of it, to where it was asked for. What begins at
  /// one of the `holes`, which ascend, was refused.
  void deliver(const std::byte* answer, std::span<const std::uint64_t> holes) const;

  std::uint64_t id;
  std::shared_ptr<Refusal> sender;  ///< Also tells the channels that share a messenger apart.
  Bytes message;                    ///< With room for an Envelope in front.
  std::vector<Bulk> bulks;
  std::vector<CopyPlan> deliveries;  ///< One for each get and update.
  std::size_t answer_bytes = 0;
  bool has_signal = false;
  bool has_accumulate = false;
  Pins far_buffers;    ///< Needed until the batch has left.
  Pins local_buffers;  ///< Needed until it is complete here.

 private:
  void begin(wire::Kind kind, const FarEnd& far, const CopyPlan& plan, const wire::Operation* how);
  [[nodiscard]] std::byte* room_for_put(const FarEnd& far, std::uintptr_t address,
                                        std::size_t bytes);
  [[nodiscard]] std::byte* room_for_operands(std::size_t bytes);
  void open(const wire::Record& record);
  [[nodiscard]] std::byte* lengthen(std::size_t bytes);
  void expect(const CopyPlan& plan);

  // The last record, if later puts can join it: where it is, a copy, and where its last put ended.
  std::size_t open_at_ = 0;
  wire::Record open_{};
  std::uint64_t open_end_ = 0;
};

}  // namespace transom::detail
