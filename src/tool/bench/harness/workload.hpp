/// \file
/// A step is one iteration of an application, on any number of ranks. All calls are collective.
#pragma once

#include "tool/bench/harness/fixture.hpp"
#include "tool/report/report.hpp"

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace transom::bench {

/// Computes without touching memory, for a time proportional to `amount`.
void compute_on_host(std::size_t amount);

/// One implementation of a step, with Transom or with plain MPI.
class Method : public Interface {
 public:
  /// Gives the source data new values, and invalidates the destination. It is not timed.
  virtual void prepare(Word seed) = 0;

  /// The application computes between these two calls.
  virtual void start() = 0;
  virtual void finish() = 0;

  /// A step of an application that has nothing to compute meanwhile.
  virtual void run() {
    start();
    finish();
  }

  /// Returns whether every word has the right value after `steps` steps. It is not timed.
  [[nodiscard]] virtual bool is_correct(Word seed, std::size_t steps) = 0;
};

/// A method's name in the report, and the function that creates it.
struct StepVariant {
  std::string name;
  report::Family family;
  std::function<std::unique_ptr<Method>()> make;
  std::string skip_reason{};
};

/// The counts and offsets of one step's packed messages, in words. Each peer sends and receives.
struct MessageLayout {
  struct Counts {
    std::vector<int> counts{};
    std::vector<int> starts{};
    std::size_t words = 0;

    /// Appends a message. Throws OutOfMemory if the total exceeds MPI's `int` counts.
    void add(std::size_t count);
  };

  std::vector<int> peers;
  Counts out;
  Counts in;
};

/// One step pattern at one size. It has the data, and the loops with which baselines pack it.
class Workload : public Interface {
 public:
  [[nodiscard]] virtual std::unique_ptr<Method> with_transom(Fixture& fixture) = 0;

  /// Whether plain MPI can do the step with `pack` and `unpack`.
  [[nodiscard]] virtual bool has_packed_baselines() const { return true; }

  /// Returns the baselines that only this pattern has.
  [[nodiscard]] virtual std::vector<StepVariant> extra_baselines() { return {}; }

  /// These do for the workload's own arrays what Method's functions of the same names do.
  virtual void prepare(Word seed) = 0;
  [[nodiscard]] virtual bool is_correct(Word seed, std::size_t steps) = 0;

  [[nodiscard]] const MessageLayout& layout() const noexcept { return layout_; }
  virtual void pack(std::span<Word> send_buffer) = 0;
  virtual void unpack(std::span<Word> recv_buffer) = 0;

  /// Does the work that needs no other rank. Baselines call it while their messages are in flight.
  virtual void do_local_part() {}

  /// Pins a baseline's buffer if the workload needs that, for as long as the result lives.
  [[nodiscard]] virtual std::shared_ptr<void> pin(std::span<Word> /*buffer*/) { return {}; }

  /// Computes where the data is, for a time proportional to `amount`.
  virtual void compute(std::size_t amount) { compute_on_host(amount); }

  /// Waits for the work that the step has queued on a device.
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

/// A step pattern at one size, before it is set up on a group of ranks.
struct StepCase {
  struct Label {
    std::string size;
    std::string detail{};
  };

  std::size_t bytes;  ///< The size of the data on each rank.
  std::function<Label(int ranks)> label;

  /// Throws OutOfMemory on every rank if the case does not fit.
  std::function<std::unique_ptr<Workload>(Fixture&)> set_up;
};

struct StepPattern {
  std::string_view name;
  std::string description;
  std::vector<StepCase> cases;
  bool by_default = true;  ///< If false, it runs only when `--pattern` names it.
};

}  // namespace transom::bench
