/// \file
/// Whole steps of an application, on any number of ranks. All calls are collective.
#pragma once

#include "tool/bench/harness/fixture.hpp"
#include "tool/report/report.hpp"

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace transom::bench {

/// One way to take a step.
class Method : public Interface {
 public:
  /// Off the clock: gives the data new values, and spoils where they are to arrive.
  virtual void prepare(Word seed) = 0;

  /// The application computes between these two.
  virtual void start() = 0;
  virtual void finish() = 0;

  /// Off the clock: whether every word is as that many steps should have left it.
  [[nodiscard]] virtual bool is_correct(Word seed, std::size_t steps) = 0;
};

/// A method that may be made, and what the report calls it.
struct StepVariant {
  std::string name;
  report::Family family;
  std::function<std::unique_ptr<Method>()> make;
  std::string skip_reason{};
};

/// The packed messages of one step, in words. Each peer both sends and receives.
struct MessageLayout {
  struct Counts {
    std::vector<int> counts{};
    std::vector<int> starts{};
    std::size_t words = 0;

    /// Throws OutOfMemory beyond the counts that MPI takes.
    void add(std::size_t count);
  };

  std::vector<int> peers;
  Counts out;
  Counts in;
};

/// One pattern at one size: its data, and the loops that a program without Transom would have.
class Workload : public Interface {
 public:
  [[nodiscard]] virtual std::unique_ptr<Method> with_transom(Fixture& fixture) = 0;

  /// Rivals that only this pattern has.
  [[nodiscard]] virtual std::vector<StepVariant> extra_baselines() { return {}; }

  /// As Method's, for the workload's own arrays.
  virtual void prepare(Word seed) = 0;
  [[nodiscard]] virtual bool is_correct(Word seed, std::size_t steps) = 0;

  [[nodiscard]] const MessageLayout& layout() const noexcept { return layout_; }
  virtual void pack(std::span<Word> send_buffer) = 0;
  virtual void unpack(std::span<Word> recv_buffer) = 0;

  /// What needs no other rank, and is done while the messages travel.
  virtual void do_local_part() {}

  /// Readies a rival's buffer for packing, for as long as the result lives.
  [[nodiscard]] virtual std::shared_ptr<void> pin(std::span<Word> /*buffer*/) { return {}; }

  /// Arithmetic that touches no memory, for a time in proportion to `amount`.
  virtual void compute(std::size_t amount);

  /// Returns once the step is over, wherever it runs.
  virtual void synchronize() {}

 protected:
  MessageLayout layout_;
};

/// A method that works on its workload's arrays.
class InPlaceMethod : public Method {
 public:
  explicit InPlaceMethod(Workload& work) noexcept : work_(work) {}
  void prepare(Word seed) final { work_.prepare(seed); }
  bool is_correct(Word seed, std::size_t steps) final { return work_.is_correct(seed, steps); }

 protected:
  Workload& work_;
};

/// A pattern at one size, before it is set up on some ranks.
struct StepCase {
  struct Label {
    std::string size;
    std::string detail{};
  };

  std::size_t bytes;  ///< Of the data on each rank.
  std::function<Label(int ranks)> label;

  /// Throws OutOfMemory, on every rank, if it cannot run there.
  std::function<std::unique_ptr<Workload>(Fixture&)> set_up;
};

struct StepPattern {
  std::string_view name;
  std::string description;
  std::vector<StepCase> cases;
};

}  // namespace transom::bench
