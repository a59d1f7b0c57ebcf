/// \file
/// The calls of GASNet-EX that the route makes. They need none of its headers.
///
/// The mpi conduit calls MPI, so these are for threads that may enter it. GASNet ends the job
/// itself when one of its transfers fails.
#pragma once

#include "core/copy/copy_plan.hpp"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace transom::detail::gasnet {

/// An address in the segment of a process. `process` is GASNet's rank.
struct Address {
  std::uint32_t process;
  std::uintptr_t address;

  [[nodiscard]] Address operator+(std::size_t offset) const noexcept {
    return {process, address + offset};
  }
};

/// A transfer under way, which must be tested until it is `none`.
enum class Event : std::uintptr_t { none };

/// Counts the replies to active messages. It must outlive them.
struct AckCounter {
  std::atomic<std::size_t> due = 0;
  std::atomic<std::uint64_t> held = 0;  ///< The OR of the results that they carry.
};

namespace conduit {

/// Collective over the whole job, and only once. Throws RouteUnavailable if GASNet sees another job
/// than MPI.
void start();
[[nodiscard]] bool has_started() noexcept;

[[nodiscard]] std::uint32_t own_process() noexcept;
[[nodiscard]] std::span<std::byte> own_segment() noexcept;

/// Returns where this process maps that address, or 0 if GASNet does not map it.
[[nodiscard]] std::uintptr_t mapped(const Address& place);

[[nodiscard]] Event put(const Address& to, std::span<const std::byte> from);
[[nodiscard]] Event get(std::span<std::byte> to, const Address& from);

/// Takes a plan without indices, whose `remote` side has the addresses of `process`.
[[nodiscard]] Event copy_strided(std::uint32_t process, const CopyPlan& plan, Side remote);

/// Puts pieces of one size, given their addresses on each side. The lists must outlive the event.
[[nodiscard]] Event put_scattered(std::uint32_t process, std::span<std::byte* const> to,
                                  std::span<std::byte* const> from, std::size_t bytes);

/// These do not poll. The second is for the event of a `put`.
[[nodiscard]] bool test(Event& event) noexcept;
[[nodiscard]] bool is_source_free(Event event) noexcept;

/// Has the target call `execute_am`, with the same bytes at the same alignment to 8.
void send_am(std::uint32_t process, std::span<const std::byte> records, AckCounter& acks);
[[nodiscard]] std::size_t largest_am() noexcept;

/// Runs handlers and completes transfers. Returns whether an active message has come lately.
bool poll();

}  // namespace conduit
}  // namespace transom::detail::gasnet
