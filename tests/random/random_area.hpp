#pragma once

#include "random/model.hpp"
#include "support/random_views.hpp"

#include <transom/mpi.hpp>

#include <complex>
#include <deque>
#include <list>
#include <optional>

namespace transom::test {

/// An area that runs a random program, and compares it with the model. All ranks draw the same
/// operations, and each carries out its own.
class RandomArea {
 public:
  explicit RandomArea(Random& random);

  /// Returns false if the operation that it drew would have raced.
  bool step();
  /// Completes everything, and compares all buffers.
  void fence();
  void close() { area_.close(); }

 private:
  static constexpr std::size_t engines_a_rank = 3;

  struct Array {
    bool is_exposed = false;
    std::vector<Word> exposed;
    SharedBuffer<Word> buffer;
    std::vector<ModelPart> parts;
  };
  /// Memory that a request of this rank's may still use, and what it must hold afterwards.
  struct LocalEnd {
    std::vector<Word> memory;
    std::vector<Word> expected;
    Positions positions;
    Positions far_positions{};
  };
  struct OwnEngine {
    Engine dma;
    std::deque<LocalEnd> ends{};
  };
  /// What every operation on elements draws.
  struct Access {
    int target;
    std::size_t engine;  ///< Numbered over all ranks.
    Array& array;
    RandomBox box;
    Positions positions;
    Triple extents;
  };

  void allocate();
  void drop();
  void flush(std::size_t engine);
  void reduce_in_plain_mpi() const;
  void fail(std::size_t engine);
  void put(const Access& access);
  void get(const Access& access);
  void accumulate(const Access& access, Op op);
  void update(const Access& access, bool is_alone);
  bool access_table();
  void add_complex();
  void compare_table();
  void push();
  void exchange();
  void all_reduce();
  static LocalEnd& stage(OwnEngine& engine, const Access& access, const RandomBox& box,
                         const std::vector<Word>& values);
  static void follow_up(const Request& request, LocalEnd& end, std::size_t how);
  static void compare(const LocalEnd& end);

  [[nodiscard]] std::optional<Access> draw_access(bool one_element, Touch::Kind kind,
                                                  Op op = Op::sum);
  [[nodiscard]] RandomBox draw_local_box(const Access& access);
  [[nodiscard]] std::vector<Word> draw_values(std::size_t count);
  [[nodiscard]] std::size_t below(std::size_t bound) { return test::below(random_, bound); }
  [[nodiscard]] static ModelPart& part(const Access& access) {
    return access.array.parts[static_cast<std::size_t>(access.target)];
  }
  [[nodiscard]] OwnEngine* own(std::size_t engine);

  Random& random_;
  WindowArea area_{MPI_COMM_WORLD};
  const std::size_t rank_ = static_cast<std::size_t>(area_.rank());
  const std::size_t ranks_ = static_cast<std::size_t>(area_.size());
  const bool is_any_mpi_call_enough_;
  Signals from_engine_ = area_.signals(ranks_ * engines_a_rank);
  std::vector<std::uint64_t> signals_had_ = std::vector<std::uint64_t>(from_engine_.size());
  std::vector<std::uint64_t> flushes_ = signals_had_;
  std::list<Array> arrays_;
  std::list<Array> dropped_;  // by the program, and by this rank perhaps only at the next fence
  DistributedArray<Word, 2> table_{area_, {1 + below(70), 1 + below(70)}};
  ModelPart table_model_{table_.size()};
  SharedBuffer<std::complex<double>> complex_sum_ = area_.allocate<std::complex<double>>(1);
  std::complex<double> complex_model_;  // of this rank's
  Mailbox<Word> mail_{Engine(area_)};
  std::vector<Word> pushed_ = std::vector<Word>(ranks_ * ranks_);  // by sender, and then receiver
  std::vector<Word> handled_ = std::vector<Word>(ranks_);
  std::vector<OwnEngine> engines_;
};

}  // namespace transom::test
