#include "core/util/arithmetic.hpp"
#include "tool/bench/patterns/all_to_all.hpp"
#include "tool/bench/patterns/patterns.hpp"

namespace transom::bench {
namespace {

constexpr unsigned small_table = 16;  // as the power of two of a rank's words
constexpr unsigned large_table = 23;

/// Random access to a table that is spread over all ranks. Steps take their indices from a long
/// list in turn, so that no cache holds just the words that they touch.
template <unsigned Bits>
class TableAccess : public TwoSidedCase {
 public:
  TableAccess(Fixture& fixture, const Size& size)
      : TwoSidedCase(fixture),
        count_(size.bytes / sizeof(Word)),
        table_(fixture.area, {block * static_cast<std::size_t>(fixture.area.size())}),
        private_(block),
        lists_(std::max<std::size_t>(block / 8 / count_, 4)),
        indices_(lists_ * count_),
        values_(count_) {
    for (std::size_t i = 0; i < indices_.size(); ++i) {
      indices_[i] = (hash_word(first_own() * 64 + i) >> 16U) % table_.size();
    }
  }

  [[nodiscard]] double units_per_repeat() const override {
    return static_cast<double>(indices_.size());
  }

 protected:
  static constexpr std::size_t block = std::size_t{1} << Bits;

  [[nodiscard]] std::size_t first_own() const {
    return static_cast<std::size_t>(fixture_.rank) * block;
  }
  [[nodiscard]] std::span<const Word> indices_of(std::size_t step) const {
    return std::span(indices_).subspan(step % lists_ * count_, count_);
  }

  std::size_t count_;
  DistributedArray<Word> table_;
  AlignedWords private_;  // the baseline's block
  std::size_t lists_;
  std::vector<Word> indices_;
  std::vector<Word> values_;
};

enum class Calls : bool { one_for_all, one_for_each };

template <unsigned Bits, Calls How>
class TableUpdates final : public TableAccess<Bits> {
  using Base = TableAccess<Bits>;

 public:
  TableUpdates(Fixture& fixture, const Size& size) : Base(fixture, size), all_to_all_(fixture) {
    fill_with_hashes(this->values_);
    for (std::size_t list = 0; list < this->lists_; ++list) {
      const std::span indices = this->indices_of(list);
      list_sums_.push_back(std::inner_product(
          indices.begin(), indices.end(), this->values_.begin(), Word{0}, std::plus<>(),
          [](Word index, Word value) { return weight(index) * value; }));
    }
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    const bool is_transom = variant == Variant::transom;
    Word& added = added_.at(is_transom ? 0 : 1);
    const Seconds time = this->time_steps(repeats * this->lists_, [&](std::size_t step) {
      is_transom ? with_transom(this->indices_of(step)) : with_mpi(this->indices_of(step));
      added += list_sums_[step % list_sums_.size()];
    });
    Word held = 0;
    Word index = this->first_own();
    for (const Word word : is_transom ? this->table_.span() : this->private_.span()) {
      held += weight(index++) * word;
    }
    this->expect_balance(held - added);
    return time;
  }

 private:
  struct [[gnu::packed]] Update {
    std::uint32_t word;
    Word value;
  };

  [[nodiscard]] static Word weight(Word index) { return 2 * index + 1; }

  void with_transom(std::span<const Word> indices) {
    Engine& dma = this->fixture_.dma;
    if constexpr (How == Calls::one_for_all) {
      dma.accumulate(this->table_.select(indices), this->values_, Op::sum);
    } else {
      const Word* value = this->values_.data();
      for (const Word index : indices)
        dma.accumulate_value(this->table_.at(index), *value++, Op::sum);
    }
    dma.fence();
  }

  void with_mpi(std::span<const Word> indices) {
    const Word* const values = this->values_.data();
    all_to_all_.exchange(
        indices.size(), [=](std::size_t i) { return indices[i] >> Bits; },
        [=](std::size_t i, std::size_t /*slot*/) {
          return Update{static_cast<std::uint32_t>(indices[i] % Base::block), values[i]};
        });
    Word* const words = this->private_.span().data();
    for (const std::span updates : {all_to_all_.own(), all_to_all_.received()}) {
      for (const Update& update : updates) words[update.word] += update.value;
    }
  }

  AllToAll<Update> all_to_all_;
  std::vector<Word> list_sums_;
  std::array<Word, 2> added_{};
};

template <unsigned Bits>
class TableGets final : public TableAccess<Bits> {
  using Base = TableAccess<Bits>;

 public:
  TableGets(Fixture& fixture, const Size& size)
      : Base(fixture, size), all_to_all_(fixture), slots_(this->count_), by_slot_(this->count_) {
    for (const std::span words : {this->table_.span(), this->private_.span()}) {
      std::iota(words.begin(), words.end(), this->first_own());
    }
    fixture.dma.fence();
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    std::span<const Word> indices;
    const Seconds time = this->time_steps(repeats * this->lists_, [&](std::size_t step) {
      indices = this->indices_of(step);
      if (variant != Variant::transom) return with_mpi(indices);
      this->fixture_.dma.get(this->values_, this->table_.select(indices)).wait();
    });
    this->expect_balance(std::ranges::equal(this->values_, indices) ? 0 : 1);
    return time;
  }

 private:
  void with_mpi(std::span<const Word> indices) {
    std::uint32_t* const slots = slots_.data();
    all_to_all_.exchange(
        indices.size(), [=](std::size_t i) { return indices[i] >> Bits; },
        [=](std::size_t i, std::size_t slot) {
          slots[i] = static_cast<std::uint32_t>(slot);
          return static_cast<std::uint32_t>(indices[i] % Base::block);
        });
    const auto look_up = [words = this->private_.span()](std::uint32_t word) {
      return words[word];
    };
    replies_.resize(std::max(replies_.size(), all_to_all_.received().size()));
    std::ranges::transform(all_to_all_.received(), replies_.data(), look_up);
    std::ranges::transform(all_to_all_.own(), by_slot_.data() + all_to_all_.first_own_slot(),
                           look_up);
    all_to_all_.reply(replies_.data(), by_slot_.data());
    std::ranges::transform(
        slots_, this->values_.data(),
        [by_slot = by_slot_.data()](std::uint32_t slot) { return by_slot[slot]; });
  }

  AllToAll<std::uint32_t> all_to_all_;
  std::vector<std::uint32_t> slots_;
  std::vector<Word> replies_;
  std::vector<Word> by_slot_;
};

template <class Kind>
Pattern table_pattern(std::string_view name, std::string_view description,
                      std::initializer_list<std::size_t> counts) {
  Pattern pattern{.name = name,
                  .description = description,
                  .unit = Unit::nanoseconds,
                  .sizes = {},
                  .all_ranks = true,
                  .every_route = false,
                  .by_default = !name.ends_with("large"),
                  .spread = 12,
                  .set_up = set_up<Kind>};
  for (const std::size_t count : counts) pattern.sizes.push_back({count * sizeof(Word)});
  return pattern;
}

}  // namespace

std::vector<Pattern> table_patterns() {
  constexpr const char* larger = "the same, with 8 Mi words of the table on each rank";
  return {table_pattern<TableUpdates<small_table, Calls::one_for_all>>(
              "table-add", "random updates of a table by one selection, and a fence, per update",
              {4096, 65536}),
          table_pattern<TableUpdates<large_table, Calls::one_for_all>>("table-add-large", larger,
                                                                       {4096, 65536}),
          table_pattern<TableUpdates<small_table, Calls::one_for_each>>(
              "table-each", "random updates of a table by a call for each, and a fence, per update",
              {4096}),
          table_pattern<TableUpdates<large_table, Calls::one_for_each>>("table-each-large", larger,
                                                                        {4096}),
          table_pattern<TableGets<small_table>>(
              "table-get",
              "random words of a table by one selection, until they are here, per word", {4096}),
          table_pattern<TableGets<large_table>>("table-get-large", larger, {4096})};
}

}  // namespace transom::bench
