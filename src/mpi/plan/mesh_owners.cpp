// If every rank owns one range of indices, all ranks learn those ranges. Otherwise each index has a
// home rank, by a hash. Owners register their cells there, and others ask there for their ghosts.
// No rank ever holds more than its share of the mesh.
#include "mpi/plan/mesh_owners.hpp"

#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <bit>

namespace transom::detail::plan {
namespace {

[[noreturn]] void throw_owned_twice(std::int64_t index, const Owner& one, const Owner& other) {
  throw InvalidArgument(concat("index ", index, " of the mesh is owned by rank ", one.rank,
                               " (entry ", one.entry, ") and by rank ", other.rank, " (entry ",
                               other.entry, ")"));
}

[[noreturn]] void throw_unowned(std::int64_t index, int reader) {
  throw InvalidArgument(
      concat("rank ", reader, " has index ", index, " as a ghost, but no rank owns it"));
}

struct OwnedRange {
  /// How far `index` is above the first. One that is below it wraps round to a large number.
  [[nodiscard]] std::uint64_t offset_of(std::int64_t index) const noexcept {
    return static_cast<std::uint64_t>(index) - static_cast<std::uint64_t>(first);
  }
  [[nodiscard]] bool holds(std::int64_t index) const noexcept {
    return index >= first && offset_of(index) < count;
  }
  [[nodiscard]] Owner owner_of(std::int64_t index) const noexcept {
    return {rank, static_cast<Place>(offset_of(index))};
  }

  std::int64_t first = 0;
  Place count = 0;
  int rank = 0;
};

std::optional<OwnedRange> as_range(const GlobalIndices& owned, int rank) {
  const OwnedRange range{owned.size() == 0 ? 0 : index_at(owned, 0),
                         static_cast<Place>(owned.size()), rank};
  for (std::size_t i = 0; i < owned.size() && Access::inside(owned).list; ++i) {
    const std::int64_t index = index_at(owned, i);
    if (index < range.first || range.offset_of(index) != i) return std::nullopt;
  }
  return range;
}

std::vector<Owner> find_in_ranges(std::vector<OwnedRange> ranges, const GlobalIndices ghosts,
                                  int reader) {
  std::erase_if(ranges, [](const OwnedRange& range) { return range.count == 0; });
  std::ranges::stable_sort(ranges, {}, &OwnedRange::first);
  for (std::size_t i = 1; i < ranges.size(); ++i) {
    const std::int64_t index = ranges[i].first;
    if (ranges[i - 1].holds(index))
      throw_owned_twice(index, ranges[i - 1].owner_of(index), ranges[i].owner_of(index));
  }

  std::vector<Owner> owners(ghosts.size());
  OwnedRange latest;
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const std::int64_t index = index_at(ghosts, i);
    if (!latest.holds(index)) {
      const auto above = std::ranges::upper_bound(ranges, index, {}, &OwnedRange::first);
      if (above == ranges.begin() || !above[-1].holds(index)) throw_unowned(index, reader);
      latest = above[-1];
    }
    owners[i] = latest.owner_of(index);
  }
  return owners;
}

std::uint64_t hash_of(std::uint64_t key) noexcept {
  key *= 0x9e3779b97f4a7c15U;
  return (key ^ key >> 32U) * 0xd6e8feb86659fd93U;
}

/// Maps a key to one of `count` values, which is at most 2^32, by the upper half of its hash.
std::size_t hash_below(std::uint64_t key, std::uint64_t count) noexcept {
  return (hash_of(key) >> 32U) * count >> 32U;
}

/// Runs of indices share a home, so that a rank with compact cells talks to few others.
int home_of(std::int64_t index, int ranks) noexcept {
  const std::uint64_t run = static_cast<std::uint64_t>(index) >> 8U;
  return static_cast<int>(hash_below(run, static_cast<std::uint64_t>(ranks)));
}

/// An index, and its position in its sender's list.
struct [[gnu::packed]] ListedIndex {
  std::int64_t index;
  Place entry;
};

/// The cells that are at home on this rank, in a hash table with open addressing. A slot holds a
/// cell's position, and in its spare bits a tag from the hash, so a collision seldom reads the
/// cell.
class Directory {
 public:
  explicit Directory(Grouped<ListedIndex> cells) : cells_(std::move(cells.entries)) {
    if (cells_.size() >= vacant) {
      throw OutOfMemory(concat("a rank can look up at most ", vacant - 1,
                               " cells of a mesh, but has ", cells_.size(), ". Use more ranks"));
    }
    for (std::size_t end = 0; const auto& [rank, count] : cells.counts)
      senders_.push_back({end += count, rank});
    tag_bits_ = static_cast<Place>(0 - std::bit_ceil(cells_.size() + 1));
    slots_.assign(std::min<std::size_t>(2 * cells_.size() + 1, vacant), vacant);
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      if (i + ahead < cells_.size()) prefetch(cells_[i + ahead].index);
      Place& slot = slots_[slot_for(cells_[i].index)];
      if (slot != vacant)
        throw_owned_twice(cells_[i].index, owner_at(slot & ~tag_bits_), owner_at(i));
      slot = tag_of(cells_[i].index) | static_cast<Place>(i);
    }
  }

  [[nodiscard]] Grouped<Owner> answer(const Grouped<ListedIndex>& questions) const {
    Grouped<Owner> answers{{}, questions.counts};
    answers.entries.reserve(questions.entries.size());
    questions.for_each_group([&](int reader, std::span<const ListedIndex> ghosts) {
      for (std::size_t i = 0; i < ghosts.size(); ++i) {
        if (i + ahead < ghosts.size()) prefetch(ghosts[i + ahead].index);
        const Place slot = slots_[slot_for(ghosts[i].index)];
        if (slot == vacant) throw_unowned(ghosts[i].index, reader);
        answers.entries.push_back(owner_at(slot & ~tag_bits_));
      }
    });
    return answers;
  }

 private:
  static constexpr Place vacant = UINT32_MAX;
  static constexpr std::size_t ahead = 16;

  struct Sender {
    std::size_t end;  // of its cells
    int rank;
  };

  [[nodiscard]] std::size_t first_slot(std::int64_t index) const noexcept {
    return hash_below(static_cast<std::uint64_t>(index), slots_.size());
  }
  [[nodiscard]] Place tag_of(std::int64_t index) const noexcept {
    return static_cast<Place>(hash_of(static_cast<std::uint64_t>(index))) & tag_bits_;
  }
  void prefetch(std::int64_t index) const noexcept {
    __builtin_prefetch(&slots_[first_slot(index)]);
  }

  /// The slot that holds that index, or else the vacant one in which it belongs.
  [[nodiscard]] std::size_t slot_for(std::int64_t index) const noexcept {
    const auto holds_index = [&, tag = tag_of(index)](Place slot) {
      return (slot & tag_bits_) == tag && cells_[slot & ~tag_bits_].index == index;
    };
    std::size_t at = first_slot(index);
    while (slots_[at] != vacant && !holds_index(slots_[at]))
      at = at + 1 == slots_.size() ? 0 : at + 1;
    return at;
  }

  [[nodiscard]] Owner owner_at(std::size_t position) const noexcept {
    return {std::ranges::upper_bound(senders_, position, {}, &Sender::end)->rank,
            cells_[position].entry};
  }

  std::vector<ListedIndex> cells_;
  std::vector<Sender> senders_;
  std::vector<Place> slots_;
  Place tag_bits_ = 0;
};

Grouped<ListedIndex> group_by_home(const GlobalIndices indices, int ranks) {
  return group_by_rank(
      ranks, indices.size(), [=](std::size_t i) { return home_of(index_at(indices, i), ranks); },
      [=](std::size_t i) {
        return ListedIndex{index_at(indices, i), static_cast<Place>(i)};
      });
}

std::vector<Owner> find_in_directory(const Team& team, const Mesh& mesh) {
  auto cells = sparse_all_to_all(team, [&] { return group_by_home(mesh.owned, team.size()); });
  std::vector<Place> asked;
  const auto questions = sparse_all_to_all(team, [&] {
    Grouped<ListedIndex> ghosts = group_by_home(mesh.ghosts, team.size());
    asked.reserve(ghosts.entries.size());
    for (const ListedIndex ghost : ghosts.entries) asked.push_back(Place{ghost.entry});
    return ghosts;
  });
  const auto answers =
      sparse_all_to_all(team, [&] { return Directory(std::move(cells)).answer(questions); });

  std::vector<Owner> owners;
  all_or_none(team, [&] { owners.resize(asked.size()); });
  for (std::size_t i = 0; i < asked.size(); ++i) owners[asked[i]] = answers.entries[i];
  return owners;
}

}  // namespace

std::vector<Owner> find_owners(const Team& team, const Mesh& mesh) {
  const std::optional<OwnedRange> own = as_range(mesh.owned, team.rank());
  if (allreduce_max(team, AnyRank(!own, team.rank()))) return find_in_directory(team, mesh);

  std::vector<OwnedRange> ranges = gather_from_all(team, own.value());
  std::vector<Owner> owners;
  all_or_none(team, [&] { owners = find_in_ranges(std::move(ranges), mesh.ghosts, team.rank()); });
  return owners;
}

}  // namespace transom::detail::plan
