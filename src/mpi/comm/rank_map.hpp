#pragma once

#include <optional>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace transom::detail {

/// A sparse map from ranks to values. Values never move. The first entry needs neither a hash nor
/// the heap, as it usually comes and goes with every message.
template <class Value>
class RankMap {
 public:
  [[nodiscard]] bool empty() const noexcept { return !first_ && others_.empty(); }

  [[nodiscard]] std::size_t size() const noexcept { return others_.size() + (first_ ? 1 : 0); }

  /// The map must not be empty.
  [[nodiscard]] int any_rank() const noexcept {
    return first_ ? first_->first : others_.begin()->first;
  }

  [[nodiscard]] const Value* find(int rank) const { return find_in(*this, rank); }
  [[nodiscard]] Value* find(int rank) { return find_in(*this, rank); }

  /// The rank must have no value yet.
  template <class... Args>
  Value& add(int rank, Args&&... args) {
    if (first_) return others_.try_emplace(rank, std::forward<Args>(args)...).first->second;
    first_.emplace(std::piecewise_construct, std::tuple(rank),
                   std::forward_as_tuple(std::forward<Args>(args)...));
    return first_->second;
  }

  template <class... Args>
  [[gnu::always_inline]] Value& find_or_add(int rank, Args&&... args) {
    if (first_ && rank == first_->first) [[likely]] {
      return first_->second;
    }
    return find_or_add_other(rank, std::forward<Args>(args)...);
  }

  void erase(int rank) {
    if (first_ && rank == first_->first) return first_.reset();
    others_.erase(rank);
  }

  template <class Visit>
  void for_each(Visit visit) {
    if (first_) visit(first_->first, first_->second);
    for (auto& [rank, value] : others_) visit(rank, value);
  }

  /// Calls `is_done(rank, value)` once for each entry.
  template <class Predicate>
  void erase_if(Predicate is_done) {
    if (first_ && is_done(first_->first, first_->second)) first_.reset();
    for (auto entry = others_.begin(); entry != others_.end();) {
      entry = is_done(entry->first, entry->second) ? others_.erase(entry) : std::next(entry);
    }
  }

 private:
  template <class... Args>
  [[gnu::noinline]] Value& find_or_add_other(int rank, Args&&... args) {
    Value* const known = find(rank);
    return known != nullptr ? *known : add(rank, std::forward<Args>(args)...);
  }

  template <class Self>
  static auto* find_in(Self& self, int rank) {
    if (self.first_ && rank == self.first_->first) return &self.first_->second;
    const auto entry = self.others_.empty() ? self.others_.end() : self.others_.find(rank);
    return entry != self.others_.end() ? &entry->second : nullptr;
  }

  std::optional<std::pair<int, Value>> first_;
  std::unordered_map<int, Value> others_;
};

}  // namespace transom::detail
