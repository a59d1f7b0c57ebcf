/// \file
/// The doctor's check of every atomic operation.
#pragma once

#include "core/util/text.hpp"

#include <transom/mpi.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace transom::doctor {

/// Collects the operations that gave a wrong value. `add` does not throw, so ranks stay in step.
class AtomicErrors {
 public:
  void add(const std::string& operation, const std::string& type, const std::string& example) {
    if (!seen_.emplace(operation, type).second) return;
    if (first_.empty()) {
      first_ = detail::concat(operation, " on ", type, " is wrong: ", example);
    } else {
      std::string& list = others_[type];
      list += detail::concat(list.empty() ? "" : "/", operation);
    }
  }

  /// The message groups the operations by type, to stay short enough to pass between ranks.
  void throw_if_any() const {
    if (first_.empty()) return;
    std::vector<std::string> others;
    others.reserve(others_.size());
    for (const auto& [type, list] : others_) others.push_back(detail::concat(list, " on ", type));
    throw Error(
        detail::concat(first_, others.empty() ? "" : "; also wrong: ", detail::join(others)));
  }

 private:
  std::set<std::pair<std::string, std::string>> seen_;
  std::string first_;
  std::map<std::string, std::string> others_;
};

/// Checks every operation that `T` supports, each on separate elements. The origin checks the
/// fetched values, and the target checks what is left in its memory.
template <detail::Accumulable T>
class AtomicsCheck {
  static constexpr bool is_integer = std::is_integral_v<T>;
  static constexpr std::array<std::pair<Op, const char*>, 6> ops{{{Op::sum, "sum"},
                                                                  {Op::min, "min"},
                                                                  {Op::max, "max"},
                                                                  {Op::bit_and, "bit_and"},
                                                                  {Op::bit_or, "bit_or"},
                                                                  {Op::bit_xor, "bit_xor"}}};

  /// An MPI may take different paths for one element, a few, and more than 32.
  static constexpr std::size_t few = 8;
  static constexpr std::size_t many = 5 * few;
  static constexpr std::size_t per_op = few + few + many;
  static constexpr std::size_t per_fetch = few;

 public:
  /// The number of elements that each rank must provide.
  static constexpr std::size_t elements = ops.size() * per_op + 3 * per_fetch;

  AtomicsCheck(WindowArea& area, AtomicErrors& errors) : dma_(area), errors_(errors) {
    for (std::size_t i = 0; i < elements; ++i) operands_[i] = sample(i).operand;
  }

  /// Collective. This rank updates `remote`, while another rank updates `own`.
  void run(std::span<T> own, View<T> remote) {
    for (std::size_t i = 0; i < elements; ++i) own[i] = sample(i).initial;
    dma_.fence();
    accumulate(remote);
    if constexpr (is_integer) fetch(remote);
    dma_.fence();
    verify(own);
    dma_.fence();
  }

 private:
  static constexpr std::size_t op_count = is_integer ? ops.size() : 3;
  static constexpr std::size_t additions = ops.size() * per_op;
  static constexpr std::size_t hits = additions + per_fetch;
  static constexpr std::size_t misses = hits + per_fetch;

  struct Sample {
    T initial;
    T operand;
  };

  /// The values make every operation visible, and also a wrong sign, width, carry or precision.
  static Sample sample(std::size_t index) {
    using Limits = std::numeric_limits<T>;
    std::array<Sample, few / 2> samples{};
    if constexpr (is_integer) {
      constexpr T half = T{1} << (4 * sizeof(T));
      samples = {{{0xff00, 0xff0},
                  {static_cast<T>(-3), 5},
                  {6 * half - 1, 3 * half + 1},
                  {Limits::max(), Limits::max() - 8}}};
    } else {
      samples = {{{1.5, 2.25}, {-3.5, 2}, {-1, -2}, {1, Limits::epsilon()}}};
    }
    const Sample chosen = samples.at(index % samples.size());
    return index % few < samples.size() ? chosen : Sample{chosen.operand, chosen.initial};
  }

  static T combined(Sample values, Op op) {
    const auto [initial, operand] = values;
    if (op == Op::min) return std::min(initial, operand);
    if (op == Op::max) return std::max(initial, operand);
    if constexpr (is_integer) {
      using Bits = std::make_unsigned_t<T>;
      if (op == Op::bit_and) return initial & operand;
      if (op == Op::bit_or) return initial | operand;
      if (op == Op::bit_xor) return initial ^ operand;
      return static_cast<T>(static_cast<Bits>(initial) + static_cast<Bits>(operand));
    } else {
      return initial + operand;
    }
  }

  void accumulate(View<T> remote) {
    for (std::size_t i = 0; i < op_count; ++i) {
      const Op op = ops.at(i).first;
      const auto at_once = [&](std::size_t start, std::size_t count) {
        dma_.accumulate(remote.slice(start, count), view(operands_).slice(start, count), op);
      };
      // The order is descending, so that the calls cannot be merged into one.
      for (std::size_t at = i * per_op + few; at-- > i * per_op;)
        dma_.accumulate_value(remote.slice(at, 1), operands_[at], op);
      at_once(i * per_op + few + few, many);
      at_once(i * per_op + few, few);
    }
  }

  void fetch(View<T> remote) {
    for (std::size_t i = 0; i < per_fetch; ++i) {
      const auto [initial, operand] = sample(i);
      const T near_miss = initial ^ static_cast<T>(T{1} << (i % 2 == 0 ? 0 : 8 * sizeof(T) - 1));
      const auto check = [&](const char* call, T fetched) {
        compare(call, i, "returned", fetched, sample(i).initial);
      };
      check("fetch_add", dma_.fetch_add(remote.slice(additions + i, 1), operand));
      check("compare_exchange", dma_.compare_exchange(remote.slice(hits + i, 1), initial, operand));
      check("compare_exchange",
            dma_.compare_exchange(remote.slice(misses + i, 1), near_miss, operand));
    }
  }

  void verify(std::span<const T> own) {
    const auto check = [&](const char* call, std::size_t at, T expected) {
      compare(call, at, "left", own[at], expected);
    };
    for (std::size_t i = 0; i < op_count; ++i) {
      for (std::size_t at = i * per_op; at < (i + 1) * per_op; ++at)
        check(ops.at(i).second, at, combined(sample(at), ops.at(i).first));
    }
    for (std::size_t i = 0; is_integer && i < per_fetch; ++i) {
      check("fetch_add", additions + i, combined(sample(i), Op::sum));
      check("compare_exchange", hits + i, sample(i).operand);
      check("compare_exchange", misses + i, sample(i).initial);
    }
  }

  void compare(const char* call, std::size_t index, const char* verb, T found, T expected) {
    if (found == expected) return;
    const Sample values = sample(index);
    errors_.add(call, type_name(),
                detail::concat(text_of(values.operand), " into ", text_of(values.initial), " ",
                               verb, " ", text_of(found), ", not ", text_of(expected)));
  }

  static std::string type_name() {
    if (!is_integer) return sizeof(T) == sizeof(float) ? "float" : "double";
    return detail::concat(std::is_signed_v<T> ? "int" : "uint", 8 * sizeof(T));
  }

  static std::string text_of(T value) {
    std::array<char, 32> digits{};
    if constexpr (std::is_unsigned_v<T>) {
      return "0x" +
             std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
    } else {
      return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
    }
  }

  std::array<T, elements> operands_{};  // This must outlive the engine's requests.
  Engine dma_;
  AtomicErrors& errors_;
};

}  // namespace transom::doctor
