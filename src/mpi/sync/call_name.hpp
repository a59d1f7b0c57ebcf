#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/element_type.hpp>

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace transom::detail {

/// Names a call that waits for other ranks, with an id that is the same in every process. Ranks
/// exchange the ids to report a mismatch or a deadlock. Each layer defines the names of its own
/// calls, and lists them in a CallNames.
class CallName {
 public:
  static constexpr unsigned id_bits = 14;

  /// The largest id, which only `MPI_Finalize` has.
  static constexpr std::uint16_t last_id = (1U << id_bits) - 1;

  constexpr explicit CallName(const char* text) noexcept : CallName(text, hash(text)) {}
  constexpr CallName(const char* text, std::uint16_t id) noexcept : text_(text), id_(id) {}

  [[nodiscard]] constexpr const char* text() const noexcept { return text_; }
  [[nodiscard]] constexpr std::uint16_t id() const noexcept { return id_; }
  constexpr bool operator==(const CallName& other) const noexcept { return id_ == other.id_; }

  /// The text for an id that another rank has sent.
  [[nodiscard]] static const char* text_of(std::uint32_t id);

 private:
  static constexpr std::uint16_t hash(std::string_view text) noexcept {
    std::uint32_t sum = 0;
    for (const char letter : text) sum = add_to_hash(sum, static_cast<unsigned char>(letter));
    return static_cast<std::uint16_t>(sum % last_id);
  }

  const char* text_;
  std::uint16_t id_;
};

/// Registers names with `CallName::text_of` as the library is loaded. It aborts if two of them have
/// the same id, in which case one needs another text.
struct TRANSOM_EXPORT CallNames {
  CallNames(std::initializer_list<CallName> names);
};

namespace calls {

inline constexpr CallName finalize{"MPI_Finalize", CallName::last_id};

}  // namespace calls
}  // namespace transom::detail
