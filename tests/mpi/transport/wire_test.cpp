// How the records of a batch are decoded.
#include "mpi/transport/batch/batch.hpp"
#include "mpi/transport/batch/interpreter.hpp"
#include "support/random_views.hpp"
#include "support/world.hpp"

namespace transom::test {
namespace {

TEST(Wire, TakesForASignalledPutOnlyWhatTheReaderDoes) {
  using detail::wire::Kind;
  const std::array<std::byte, 5> data{};
  const detail::SignalledPut put{detail::record_of(Kind::put, {1, 0}, 3, data.size()), data.data(),
                                 detail::record_of(Kind::signal, {2, 0}, 128, 8)};
  std::vector<std::byte> whole(put.size());
  put.write(whole.data());
  const auto by_reader = [](std::span<const std::byte> bytes) {
    detail::wire::Reader reader(bytes);
    detail::wire::Command command;
    const auto is_next = [&](Kind kind) {
      return reader.read(command) && command.record.kind == kind &&
             command.record.dimensions == 0 && command.record.offset % command.alignment == 0;
    };
    return is_next(Kind::put) && is_next(Kind::signal) && reader.at_end();
  };
  ASSERT_TRUE(detail::SignalledPut::read(whole));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    EXPECT_FALSE(detail::SignalledPut::read(std::span(whole).first(at)));
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::vector<std::byte> bytes = whole;
      bytes[at] ^= std::byte{1} << bit;
      EXPECT_EQ(detail::SignalledPut::read(bytes).has_value(), by_reader(bytes)) << at;
    }
  }
}

TEST(Wire, CarriesIndicesOfAnySize) {
  const std::array values{1.0, 2.0};
  for (const std::uint64_t far :
       {std::uint64_t{5}, std::uint64_t{1} << 31U, std::uint64_t{1} << 40U}) {
    const std::array indices{far, std::uint64_t{1}};
    const auto huge = detail::flat_view<double>({.address = 64, .local = false}, far + 1);
    detail::Batch batch(1, {});
    batch.add({1, 0},
              {"put", detail::Access::descriptor(huge.select(indices)),
               detail::Access::descriptor(view(values))},
              detail::put_mode);
    detail::wire::Command command;
    ASSERT_TRUE(detail::wire::Reader(batch.records()).read(command));
    EXPECT_EQ(command.indices.width, far >> 32U != 0 ? 8 : 4);
    EXPECT_EQ(command.reach, 8 * (far + 1));
    std::vector<std::uintptr_t> offsets;
    for_each_run(command.plan(0, command.data), [&](auto to, auto) { offsets.push_back(to); });
    EXPECT_EQ(offsets, (std::vector<std::uintptr_t>{64 + 8 * far, 72}));
  }
}

TEST(Wire, LocatesOnlyTheEndsOfASortedScatter) {
  struct CountingMemory : detail::wire::LocalMemory {
    std::optional<std::uintptr_t> locate(const detail::wire::Command& /*command*/,
                                         std::size_t /*offset*/, std::size_t /*bytes*/) {
      ++located;
      return base;
    }

    static void execute(const detail::wire::Command& /*command*/, std::uintptr_t /*base*/,
                        detail::wire::Reply& /*reply*/) {
      ADD_FAILURE() << "the batch holds only puts";
    }

    std::uintptr_t base = 0;
    int located = 0;
  };
  for (const bool descends : {false, true}) {
    std::vector<std::size_t> memory(200);
    std::vector<std::size_t> expected(memory.size());
    const detail::RemoteWindow remote{1, detail::address_of(memory.data())};
    detail::Batch batch(1, {});
    for (std::size_t i = 1; i < 100; ++i) {
      const std::size_t slot = 2 * (descends ? 100 - i : i);
      expected[slot] = i;
      batch.put(remote, detail::address_of(&memory[slot]), std::as_bytes(std::span(&i, 1)));
    }
    CountingMemory target;
    target.base = remote.base;
    detail::wire::Reply reply;
    EXPECT_EQ(interpret(batch.records(), target, reply).records, 1U);
    EXPECT_EQ(target.located, 2);
    EXPECT_EQ(memory, expected);
  }
}

TEST(Wire, ReaderStaysWithinWhateverItIsGiven) {
  std::array<int, 12> values{};
  std::uint64_t held = 0;
  const auto grid = detail::Access::descriptor(view(values).shape(3, 4).box({0, 0}, {3, 2}));
  const detail::CopyPlan plan("put", grid, grid);
  const detail::RemoteWindow remote{1, detail::address_of(values.data())};
  detail::Batch batch(1, {});
  batch.add(remote, plan, detail::put_mode);
  batch.add(remote, plan, detail::get_mode);
  batch.add(remote, plan, detail::accumulate_mode<int>("accumulate", false, Op::sum));
  const std::array picks{11, 0, 4};
  const auto listed = detail::Access::descriptor(view(values).select(picks));
  const auto three = detail::Access::descriptor(view(picks));
  batch.add(remote, {"put", listed, three},
            detail::accumulate_mode<int>("accumulate", false, Op::min));
  batch.call({}, std::as_bytes(std::span(values).first(2)));
  batch.update(remote, remote.base, {detail::DataType::int32, 1, 2}, held);
  batch.signal(remote, remote.base);
  batch.put(remote, remote.base + 8, std::as_bytes(std::span(values).first(1)));

  const auto count_sound = [](std::span<const std::byte> bytes) {
    int sound = 0;
    detail::wire::Command command;
    for (detail::wire::Reader reader(bytes); !reader.at_end() && reader.read(command); ++sound) {
      const bool scatters = command.record.kind == detail::wire::Kind::scatter;
      EXPECT_TRUE(scatters || command.plan(0, nullptr).bytes() == command.record.bytes);
      if (scatters || command.record.kind == detail::wire::Kind::handler ||
          command.record.kind == detail::wire::Kind::put) {
        EXPECT_LE(command.data + command.record.bytes, bytes.data() + bytes.size());
      }
    }
    return sound;
  };
  const auto whole = batch.records();
  EXPECT_EQ(count_sound(whole), 8);
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_LT(count_sound(whole.first(size)), 8);
  Random random(seed());
  for (int round = 0; round < 5000; ++round) {
    std::vector<std::byte> bytes(whole.begin(), whole.end());
    for (int i = 0; i < 3; ++i)
      bytes[below(random, bytes.size())] = static_cast<std::byte>(random());
    count_sound(bytes);
  }
}

}  // namespace
}  // namespace transom::test
