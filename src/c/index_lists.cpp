#include "c/index_lists.hpp"

#include "c/types.hpp"

#include <transom/layout/detail/arguments.hpp>

#include <cstring>

namespace transom::detail::c {

IndexList list_in_place(const transom_indices& indices) {
  const Type& type = type_of(indices.type);
  if (indices.type < TRANSOM_INT32 || indices.type > TRANSOM_UINT64)
    throw InvalidArgument(concat("indices are integers of 4 or 8 bytes, not ", type.name()));
  static_cast<void>(enumerator(indices.base, 1, "base of indices, which count from 0 or 1"));
  return {given(static_cast<const std::byte*>(indices.data), indices.count, "the indices").data(),
          static_cast<std::uint8_t>(type.size()),
          indices.type == TRANSOM_INT32 || indices.type == TRANSOM_INT64};
}

std::vector<std::int64_t> from_zero(const char* call, const transom_indices& indices,
                                    std::size_t bound) {
  const IndexList list = list_in_place(indices);
  std::vector<std::int64_t> copy(indices.count);
  const auto convert = [&]<class Index>(Index index) {
    for (std::size_t i = 0; i < copy.size(); ++i) {
      std::memcpy(&index, list.data + i * sizeof index, sizeof index);
      const auto base = static_cast<std::size_t>(indices.base);
      const std::size_t place = static_cast<std::size_t>(index) - base;
      if (place >= bound) {
        throw InvalidArgument(concat(call, " selects index ", index, " (entry ", i + base,
                                     " of the list), but the indices go from ", base, " to ",
                                     as_given(bound - 1 + base)));
      }
      copy[i] = static_cast<std::int64_t>(place);
    }
  };
  if (list.width == 4) {
    list.is_signed ? convert(std::int32_t{}) : convert(std::uint32_t{});
  } else {
    list.is_signed ? convert(std::int64_t{}) : convert(std::uint64_t{});
  }
  return copy;
}

IndexList IndexLists::keep(std::vector<std::int64_t> indices) {
  if (lists_.size() >= limit_) {
    std::vector<bool> are_done;  // apart from the erasure, as a test may throw
    for (const List& list : lists_) are_done.push_back(list.request && list.request->test());
    std::vector<List> left;
    left.reserve(lists_.size() + 1);
    for (std::size_t i = 0; i < lists_.size(); ++i) {
      if (!are_done[i]) left.push_back(std::move(lists_[i]));
    }
    lists_ = std::move(left);
    limit_ = std::max(least_limit, 2 * lists_.size());
  }
  lists_.push_back({std::move(indices)});
  ++fresh_;
  return index_list(lists_.back().indices);
}

void IndexLists::hand_over(const Request& request) noexcept {
  for (; fresh_ != 0; --fresh_) lists_[lists_.size() - fresh_].request = request;
}

}  // namespace transom::detail::c
