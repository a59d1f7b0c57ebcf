#pragma once

/// \file
/// The one interpreter of batches. It decodes each record, and reduces it to a few primitives of a
/// *target*: this process's memory, MPI's one-sided calls, or GASNet's. A target has these members,
/// each of which is given the current Command first:
///
/// - `admit`: begins a record. If it returns false, that record has to wait.
/// - `locate(offset, bytes)`: the address of the window's offset 0; or nothing if those bytes are
///   not to be touched, in which case the target reports that.
/// - `put(address, data)` and `get(address, data)`: write or read one run.
/// - `copy(plan)`: a strided or indexed put or get.
/// - `execute(base, reply)`: any other kind of record.

#include "core/copy/copy.hpp"
#include "core/util/byte_buffer.hpp"
#include "mpi/transport/batch/wire.hpp"
#include "mpi/window/processor_atomics.hpp"

#include <transom/area/detail/signal_words.hpp>
#include <transom/layout/detail/copy_bytes.hpp>

#include <vector>

namespace transom::detail::wire {

/// The results of a batch's gets and atomics, in their order.
struct Reply {
  /// Leaves room for a result that will not come, so that the later ones keep their places.
  void leave_hole(std::size_t bytes) {
    holes.push_back(data.size() - header_bytes);
    std::memset(data.extend(bytes), 0, bytes);
  }

  ByteBuffer data{};
  std::size_t header_bytes = 0;  ///< The bytes before the results in `data`.
  std::vector<std::uint64_t> holes{};
};

/// How far `interpret` has come.
struct Interpreted {
  std::size_t bytes = 0;
  std::size_t records = 0;
  bool must_wait = false;  ///< If not, any bytes that are left are a cut or malformed record.
};

/// It takes one pass, and asks the target only about a put that is not between two that it has
/// located. It asks about the last put first, so sorted puts take two questions.
template <class Target, class Run>
[[gnu::noinline, gnu::flatten]] void interpret_scatter(const Command& command, Target& target,
                                                       Run run) {
  const std::size_t step = sizeof(std::uint32_t) + run;
  std::size_t low = SIZE_MAX;  // of the offsets that have been located
  std::size_t high = 0;
  const auto locate = [&](const std::byte* entry) {
    const std::size_t offset = scattered_offset(entry);
    const std::optional<std::uintptr_t> base = target.locate(command, offset, run);
    if (base) {
      low = std::min(low, offset);
      high = std::max(high, offset);
    }
    return base;
  };
  const std::byte* const end = command.data + command.record.bytes;
  if (command.record.bytes > step) locate(end - step);
  for (const std::byte* next = command.data; next != end;) {
    const std::optional<std::uintptr_t> base = locate(next);
    if (!base) {
      next += step;
      continue;
    }
#pragma GCC unroll 4
    for (; next != end; next += step) {
      const auto above = static_cast<std::uint32_t>(scattered_offset(next) - low);
      if (above > high - low) break;
      target.put(command, *base + low + above, {next + sizeof(std::uint32_t), run});
    }
  }
}

template <class Target>
void interpret(const Command& command, Target& target, Reply& reply) {
  const Record& record = command.record;
  if (record.kind == Kind::handler) return target.execute(command, 0, reply);
  if (record.kind == Kind::scatter) {
    constexpr std::integral_constant<std::size_t, 8> word;  // these get loops of their own
    constexpr std::integral_constant<std::size_t, 4> half_word;
    if (command.layout.run == word) return interpret_scatter(command, target, word);
    if (command.layout.run == half_word) return interpret_scatter(command, target, half_word);
    return interpret_scatter(command, target, command.layout.run);
  }
  const std::optional<std::uintptr_t> base = target.locate(command, record.offset, command.reach);
  if (!base) {
    if (record.kind == Kind::get) reply.leave_hole(record.bytes);
    if (record.kind == Kind::atomic) reply.leave_hole(sizeof(std::uint64_t));
  } else if (record.kind == Kind::get) {
    std::byte* const result = reply.data.extend(record.bytes);
    record.dimensions != 0 ? target.copy(command, command.plan(*base, result))
                           : target.get(command, *base + record.offset, {result, record.bytes});
  } else if (record.kind != Kind::put) {
    target.execute(command, *base, reply);
  } else if (record.dimensions != 0) {
    target.copy(command, command.plan(*base, command.data));
  } else {
    target.put(command, *base + record.offset, {command.data, record.bytes});
  }
}

template <class Target>
Interpreted interpret(std::span<const std::byte> records, Target& target, Reply& reply) {
  Interpreted done;
  Command command;
  for (Reader reader(records); !reader.at_end() && reader.read(command); ++done.records) {
    if ((done.must_wait = !target.admit(command))) break;
    interpret(command, target, reply);
    done.bytes += command.encoded.size();
  }
  return done;
}

/// The target for records whose offsets are addresses of this process, and have been checked.
struct LocalMemory {
  static bool admit(const Command& /*command*/) { return true; }

  static std::optional<std::uintptr_t> locate(const Command& /*command*/, std::size_t /*offset*/,
                                              std::size_t /*bytes*/) {
    return 0;
  }

  static void put(const Command& /*command*/, std::uintptr_t address,
                  std::span<const std::byte> data) {
    // In a scatter of one of these sizes, this leaves the compiler a bare load and store.
    if (data.size() == 8) return move_elements<8>(to_pointer(address), data.data(), 1);
    if (data.size() == 4) return move_elements<4>(to_pointer(address), data.data(), 1);
    move_elements<1>(to_pointer(address), data.data(), data.size());
  }

  static void get(const Command& /*command*/, std::uintptr_t address, std::span<std::byte> data) {
    move_elements<1>(data.data(), to_pointer(address), data.size());
  }

  static void copy(const Command& /*command*/, const CopyPlan& plan) { detail::copy(plan); }

  /// Takes signals, atomics and accumulates.
  void execute(const Command& command, std::uintptr_t base, Reply& reply) const {
    const std::uintptr_t address = base + command.record.offset;
    const Operation& operation = command.arithmetic.operation;
    if (command.record.kind == Kind::signal) return increment(address);
    if (command.record.kind == Kind::atomic)
      return reply.data.append(update_by_processor(address, command.atomic(), atomics_lock));
    command.record.dimensions == 0
        ? accumulate_by_processor(address, {command.data, command.record.bytes}, operation,
                                  atomics_lock)
        : accumulate_by_processor(command.plan(base, command.data), operation, atomics_lock);
  }

  RankLock* atomics_lock = nullptr;
};

}  // namespace transom::detail::wire
