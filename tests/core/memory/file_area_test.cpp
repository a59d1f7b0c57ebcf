#include "core/memory/scratch.hpp"
#include "support/file_size_limit.hpp"
#include "support/matchers.hpp"

#include <transom/core.hpp>

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <vector>

namespace transom::test {
namespace {

/// A limit on the size of files stands in for a full disk.
class FullDisk {
 public:
  explicit FullDisk(rlim_t bytes) : limit_(bytes) {}
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() { std::signal(SIGXFSZ, handler_); }

 private:
  ScopedFileSizeLimit limit_;
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

class FileAreas : public ::testing::Test {
 protected:
  struct Stored {
    std::size_t bytes;
    char letter;
    std::size_t alignment = 64;
  };
  using Buffers = std::vector<Stored>;

  [[nodiscard]] HostArea open(bool headerless = false) const {
    return HostArea({.file = file.path, .headerless = headerless});
  }

  /// Each is dropped before the next is allocated.
  static void add(Area& area, const Buffers& buffers) {
    for (const Stored& stored : buffers) {
      auto buffer = area.allocate<char>(stored.bytes, {.alignment = stored.alignment});
      EXPECT_EQ(std::ranges::count(buffer.span(), 0), stored.bytes);
      std::ranges::fill(buffer.span(), stored.letter);
    }
  }

  static void expect_next(Area& area, const Buffers& buffers) {
    for (const Stored& stored : buffers) {
      const auto buffer = area.allocate<char>(stored.bytes, {.alignment = stored.alignment});
      EXPECT_EQ(std::ranges::count(buffer.span(), stored.letter), stored.bytes);
      EXPECT_EQ(detail::address_of(buffer.data()) % stored.alignment, 0U);
    }
  }

  /// Starts anew, and returns the file's bytes.
  std::string create(const Buffers& buffers, bool headerless = false) {
    store("");
    HostArea area = open(headerless);
    add(area, buffers);
    return contents();
  }

  void expect_buffers(const Buffers& buffers) const {
    HostArea area = open();
    expect_next(area, buffers);
  }

  void store(const std::string& bytes) const { std::ofstream(file.path) << bytes; }

  [[nodiscard]] std::string contents() const {
    std::ostringstream bytes;
    bytes << std::ifstream(file.path).rdbuf();
    return bytes.str();
  }

  /// A file of these `bytes` is not opened, and is left as it is.
  void expect_refused(const std::string& bytes, std::initializer_list<std::string_view> why) const {
    store(bytes);
    EXPECT_TRUE(throws<InvalidArgument>([&] { return open(); }, why));
    EXPECT_TRUE(contents() == bytes);
  }

  static std::string numbers(std::initializer_list<std::uint64_t> values) {
    std::string bytes;
    for (const std::uint64_t value : values) {
      for (unsigned shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(value >> shift);
    }
    return bytes;
  }

  static std::uint64_t fnv1a(const std::string& bytes) {
    std::uint64_t sum = 14695981039346656037U;
    for (const char byte : bytes) sum = (sum ^ static_cast<std::uint8_t>(byte)) * 1099511628211U;
    return sum;
  }

  /// The header and first table of format 2, as the manual has them, in `length` bytes.
  static std::string format_2(const std::string& entries, std::size_t length) {
    std::string bytes = "\xd7TRANSOM\x9c\x3e\xb1\x65\xf2\x48\x8b\xe4" +
                        numbers({2, entries.size() / 16, length, fnv1a(entries)});
    bytes += numbers({fnv1a(bytes)});
    bytes.resize(4096);
    bytes += std::string("\xd7") + "BUFFERS\xa6\x5b\xc9\x17\xee\x72\x83\xbd" + entries;
    bytes.resize(length);
    return bytes;
  }

  /// The buffers `mixed` in format 1.
  static std::string format_1() {
    std::string bytes(65537, '\0');
    bytes.replace(0, 3, 3, 'a').replace(4096, 5000, 5000, 'b').back() = 'c';
    return bytes;
  }

  const Scratch file{};
  const Buffers mixed{{3, 'a'}, {5000, 'b'}, {1, 'c', 65536}};
  const Buffers pair{{32768, 'a'}, {32768, 'b'}};
};

// This is the stored format, which later releases must open.
TEST_F(FileAreas, AreLaidOutAsTheManualSays) {
  std::string expected = format_2(numbers({8192, 3, 12288, 5000, 65536, 1}), 65537);
  expected.replace(8192, 3, 3, 'a').replace(12288, 5000, 5000, 'b').back() = 'c';
  EXPECT_TRUE(create(mixed) == expected);
  expect_buffers(mixed);
  EXPECT_TRUE(contents() == expected);
}

TEST_F(FileAreas, RefuseAnotherSizeAndStayUsable) {
  const std::string before = create(pair);
  HostArea area = open();
  EXPECT_ERROR(InvalidArgument, area.allocate<double>(2048), "transom area", "buffer 0",
               "16384 bytes", "stored with 32768");
  expect_next(area, {pair[0]});
  EXPECT_ERROR(InvalidArgument, area.allocate<char>(32769), "buffer 1", "32769", "32768");
  EXPECT_ERROR(InvalidArgument, area.allocate<char>(32767), "buffer 1", "32767", "32768");
  expect_next(area, {pair[1]});
  EXPECT_TRUE(contents() == before);
}

TEST_F(FileAreas, TakeAnyAlignmentThatTheStoredOffsetHas) {
  const std::string before = create(mixed);
  HostArea area = open();
  expect_next(area, {{3, 'a', 8192}});
  EXPECT_ERROR(InvalidArgument, area.allocate<char>(5000, {.alignment = 8192}), "8192", "4096");
  expect_next(area, {{5000, 'b'}, {1, 'c'}});
  EXPECT_TRUE(contents() == before);
}

TEST_F(FileAreas, MayBeReopenedWithFewerOrMoreBuffers) {
  const std::string before = create(pair);
  expect_buffers({pair[0]});
  EXPECT_TRUE(contents() == before);
  {
    HostArea area = open();
    expect_next(area, pair);
    add(area, {{10, 'c'}});
  }
  expect_buffers({pair[0], pair[1], {10, 'c'}});
}

TEST_F(FileAreas, HoldMoreBuffersThanOneTable) {
  Buffers buffers;
  for (const std::size_t total : {254U, 255U, 256U, 520U}) {
    HostArea area = open();
    expect_next(area, buffers);
    while (buffers.size() < total) {
      buffers.push_back({buffers.size() + 1, static_cast<char>('a' + buffers.size() % 26)});
      add(area, {buffers.back()});
    }
  }
  expect_buffers(buffers);
  std::string bytes = contents();
  const std::size_t second_table = std::size_t{2 + 255} * 4096;
  EXPECT_EQ(bytes.substr(second_table + 16, 16), numbers({second_table + 4096, 256}));
  --bytes.at(second_table + 25);
  expect_refused(bytes, {"table of buffers is damaged"});
}

TEST_F(FileAreas, StayEmptyUntilTheirFirstBuffer) {
  EXPECT_EQ(open().allocate<char>(0).size(), 0U);
  EXPECT_EQ(contents(), "");
}

TEST_F(FileAreas, RefuseAFileThatWasCutAnywhere) {
  const std::string whole = create(pair);
  for (std::size_t size = 1; size < 56; ++size)
    expect_refused(whole.substr(0, size), {"cut to " + std::to_string(size) + " bytes", "56"});
  for (const std::size_t size : {56U, 4096U, 4120U, 8192U, 20000U, 40960U, 73727U})
    expect_refused(whole.substr(0, size), {"cut to " + std::to_string(size) + " bytes", "73728"});

  store(whole);
  HostArea area = open();
  std::filesystem::resize_file(file.path, 20000);
  EXPECT_ERROR(InvalidArgument, area.allocate<char>(32768), "cut to 20000", "73728");
  EXPECT_TRUE(contents() == whole.substr(0, 20000));
}

TEST_F(FileAreas, RefuseDamageToAnyByteOfTheirRecords) {
  const std::string whole = create({{3, 'a'}, {5, 'b'}});
  const auto with_flip = [&](std::size_t at) {
    return std::string(whole).replace(at, 1, 1, static_cast<char>(whole[at] ^ 0x10));
  };
  for (std::size_t at = 0; at < 56; ++at)
    expect_refused(with_flip(at), {at / 8 == 2 ? "header says format" : "header is damaged"});
  for (std::size_t at = 4096; at < 4096 + 48; ++at)
    expect_refused(with_flip(at), {"table of buffers is damaged"});
  expect_refused(std::string(whole).replace(0, 4096, 4096, '\0'), {"header is damaged"});
  expect_refused("\xef\xbb\xbf" + whole, {"header is damaged"});
  expect_refused(whole.substr(512), {"header is damaged"});
}

TEST_F(FileAreas, RefuseImpossibleEntriesDespiteTheirChecksum) {
  for (const std::string& entries :
       {numbers({4096, 12288}), numbers({8200, 8184}), numbers({8192, 5000, 12288, 4096}),
        numbers({20480, UINT64_MAX - 4095}), numbers({8192, 1})}) {
    expect_refused(format_2(entries, 16384), {"table of buffers is damaged"});
  }
}

TEST_F(FileAreas, RefuseALaterFormat) {
  expect_refused(create(pair).replace(16, 8, numbers({3})), {"format 3", "only 1 and 2"});
}

TEST_F(FileAreas, ForgetABufferThatACrashLeftUnrecorded) {
  const std::string two = create({pair[0], {9000, 'x'}});
  const std::string one = create({pair[0]});
  const std::string expected = create(pair);
  const std::string none = format_2("", 56);
  // The file has grown, and then its table has the entry too.
  for (const std::string& left :
       {one + std::string(9000, '\0'), one.substr(0, 56) + two.substr(56)}) {
    store(left);
    HostArea area = open();
    expect_next(area, {pair[0]});
    add(area, {pair[1]});
    EXPECT_TRUE(contents() == expected);
  }
  for (const std::string& left : {none, none + two.substr(56)}) {
    store(left);
    HostArea area = open();
    add(area, pair);
    EXPECT_TRUE(contents() == expected);
  }
}

TEST_F(FileAreas, AreUnchangedByAFullDisk) {
  for (const bool headerless : {false, true}) {
    store("");
    HostArea area = open(headerless);
    const auto expect_no_room = [&](rlim_t limit) {
      const std::string before = contents();
      const auto allocate = [&] {
        const FullDisk full(limit);
        return area.allocate<char>(32768);
      };
      EXPECT_ERROR(OutOfMemory, allocate(), "transom area", "too large");
      EXPECT_TRUE(contents() == before);
    };
    expect_no_room(10);
    expect_no_room(10'000);
    add(area, {pair[0]});
    expect_no_room(50'000);
    add(area, {pair[1]});
    area = HostArea();
    expect_buffers(pair);
  }
}

TEST_F(FileAreas, OfFormat1OpenWholeAndKeepTheirFormat) {
  store(format_1());
  HostArea area = open();
  ::testing::internal::CaptureStderr();
  expect_next(area, mixed);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_TRUE(contents() == format_1());
  add(area, {{2, 'd'}});
  EXPECT_TRUE(contents() == format_1() + std::string(4095, '\0') + "dd");
  area = HostArea();
  EXPECT_TRUE(create(mixed, true) == format_1());
}

TEST_F(FileAreas, OfFormat1RefuseABufferThatTheyEndWithin) {
  const std::string cut = format_1().substr(0, 6096);
  store(cut);
  HostArea area = open();
  expect_next(area, {mixed[0]});
  EXPECT_ERROR(InvalidArgument, area.allocate<char>(5000), "buffer 1", "5000 bytes", "only 2000");
  EXPECT_TRUE(contents() == cut);
}

TEST_F(FileAreas, OfFormat1WarnOfDataJustBeyondABuffer) {
  store(format_1());
  ::testing::internal::CaptureStderr();
  expect_buffers({mixed[0], {4500, 'b'}});
  const std::string said = ::testing::internal::GetCapturedStderr();
  EXPECT_NE(said.find("4500 bytes, but one of at least 5000"), std::string::npos) << said;
  EXPECT_TRUE(contents() == format_1());
}

TEST_F(FileAreas, OfFormat1MayHoldWhatLooksLikeFormat2) {
  const std::string inner = create(pair);
  const auto first_buffer = [&](std::size_t bytes, bool headerless) {
    const auto buffer = open(headerless).allocate<char>(bytes);
    return std::string(buffer.data(), buffer.size());
  };
  for (const std::string& data : {inner.substr(0, 15) + "?", std::string(4096, 'x') + inner}) {
    store(data);
    EXPECT_TRUE(first_buffer(data.size(), false) == data);
  }
  for (const std::string& data : {inner, inner.substr(0, 1), inner.substr(0, 16) + format_1()}) {
    store(data);
    EXPECT_THROW(first_buffer(data.size(), false), InvalidArgument);
    EXPECT_TRUE(first_buffer(data.size(), true) == data);
  }
}

TEST_F(FileAreas, NameAFileThatTheyCannotUse) {
  EXPECT_ERROR(InvalidArgument, HostArea({.file = file.path / "below"}), "below", "No such file");
  EXPECT_ERROR(InvalidArgument, HostArea({.file = "/dev/null"}), "not a regular file");
  EXPECT_ERROR(InvalidArgument, HostArea({Pages::transparent_huge, file.path}), "huge pages");
  EXPECT_ERROR(InvalidArgument, HostArea({.headerless = true}), "no file");
  const HostArea area = open();
  EXPECT_ERROR(InvalidArgument, open(), "another area");
}

}  // namespace
}  // namespace transom::test
