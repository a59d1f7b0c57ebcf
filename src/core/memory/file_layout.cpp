#include "core/memory/file_layout.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace transom::detail {
namespace {

/// The alignment of tables and buffers. It is the same on every machine, whatever the page size.
constexpr std::size_t file_block = 4 * kib;

using Signature = std::array<std::uint8_t, 16>;

/// Half of each is random, so that no program's data holds them by chance.
constexpr Signature file_signature{0xd7, 'T',  'R',  'A',  'N',  'S',  'O',  'M',
                                   0x9c, 0x3e, 0xb1, 0x65, 0xf2, 0x48, 0x8b, 0xe4};
constexpr Signature table_signature{0xd7, 'B',  'U',  'F',  'F',  'E',  'R',  'S',
                                    0xa6, 0x5b, 0xc9, 0x17, 0xee, 0x72, 0x83, 0xbd};

/// Checksums are FNV-1a. Pass the checksum of the preceding data as `sum` to continue it.
constexpr std::uint64_t empty_checksum = 0xcbf29ce484222325;
std::uint64_t checksum_of(std::span<const std::byte> data, std::uint64_t sum = empty_checksum) {
  for (const std::byte byte : data) sum = (sum ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  return sum;
}

template <class Record>
std::span<const std::byte> stored_form(const Record& record) {
  static_assert(std::has_unique_object_representations_v<Record>);
  return std::as_bytes(std::span(&record, 1));
}

struct FileHeader {
  Signature signature = file_signature;
  std::uint64_t format = 2;
  std::uint64_t buffers = 0;
  std::uint64_t length = sizeof(FileHeader);
  std::uint64_t entries_checksum = empty_checksum;
  std::uint64_t checksum = 0;

  [[nodiscard]] std::uint64_t right_checksum() const {
    return checksum_of(stored_form(*this).first(offsetof(FileHeader, checksum)));
  }
};

struct BufferTable {
  static constexpr std::size_t capacity = 255;

  Signature signature = table_signature;
  std::array<FileRange, capacity> entries{};
};

static_assert(sizeof(FileHeader) == 56 && sizeof(BufferTable) == file_block);
static_assert(std::endian::native == std::endian::little, "records are stored as they lie");

constexpr const char* headerless_advice =
    "If it is your own data with no header, open it with HostAreaOptions::headerless";
constexpr const char* mismatch_advice =
    "Allocate the same sizes in the same order as the run that wrote it, or take another file";

[[noreturn]] void refuse_as_damaged(const AreaFile& file, const char* part) {
  file.refuse(concat("its ", part, " is damaged. Restore it from a copy. ", headerless_advice));
}

std::size_t next_offset(std::size_t end, std::size_t alignment) {
  return align_up(end, std::max(alignment, file_block));
}

/// Runs `change`, and if that throws, `undo`.
template <class Change, class Undo>
void change_or_undo(Change change, Undo undo) {
  try {
    change();
  } catch (const Error&) {
    try {
      undo();
    } catch (const Error& error) {
      warn(concat(without_prefix(error.what()), ". It may have grown"));
    }
    throw;
  }
}

/// Format 1: the buffers' bytes and nothing else.
class HeaderlessLayout final : public FileLayout {
 public:
  explicit HeaderlessLayout(const AreaFile& file) : file_(file) {}

  [[nodiscard]] FileRange locate(std::size_t bytes, std::size_t alignment) const override {
    const FileRange range{next_offset(end_, alignment), bytes};
    // Had this buffer been allocated before, the file would have been lengthened for it.
    if (const std::size_t size = file_.size(); range.offset < size && size < range.end()) {
      file_.refuse(concat("buffer ", next_, " is to have ", bytes, " bytes, but the file has only ",
                          size - range.offset, " from its start on, so it was cut or holds other ",
                          "buffers. ", mismatch_advice));
    }
    return range;
  }

  void commit(FileRange range) override {
    warn_of_data_after(range);
    if (const std::size_t size = file_.size(); size < range.end()) {
      change_or_undo(
          [&] {
            file_.resize(range.end());  // in one step, so that a crash leaves no part of a buffer
            file_.reserve(range.offset, range.bytes);
          },
          [&] { file_.resize(size); });
    } else {
      file_.reserve(range.offset, range.bytes);
    }
    end_ = range.end();
    ++next_;
  }

 private:
  /// Such data only suggests a mismatch, as it may be left over from an earlier use of the file.
  void warn_of_data_after(FileRange range) const {
    std::array<std::byte, file_block> room{};
    const std::size_t gap = align_up(range.end(), file_block) - range.end();
    std::span padding = file_.read(range.end(), std::span(room).first(gap));
    while (!padding.empty() && padding.back() == std::byte{0})
      padding = padding.first(padding.size() - 1);
    if (padding.empty()) return;
    warn(concat("buffer ", next_, " of ", file_.name(), " is to have ", range.bytes,
                " bytes, but one of at least ", range.bytes + padding.size(),
                " was written there, so later buffers may hold wrong values. ", mismatch_advice));
  }

  const AreaFile& file_;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
};

/// Format 2: a header, and a table in front of every `BufferTable::capacity` buffers. A buffer
/// exists once the header counts it, and the header is written last.
class RecordedLayout final : public FileLayout {
 public:
  explicit RecordedLayout(const AreaFile& file) : file_(file) {
    if (file.size() == 0) return;
    read_header();
    require_whole();
    read_tables();
  }

  [[nodiscard]] FileRange locate(std::size_t bytes, std::size_t alignment) const override {
    require_whole();
    if (next_ == ranges_.size()) {
      const std::size_t end = needs_table() ? new_table() + file_block : header_.length;
      return {next_offset(end, alignment), bytes};
    }
    const FileRange stored = ranges_[next_];
    if (stored.bytes != bytes) {
      file_.refuse(concat("buffer ", next_, " is to have ", bytes, " bytes, but was stored with ",
                          stored.bytes, ". ", mismatch_advice));
    }
    if (stored.offset % alignment != 0) {
      file_.refuse(concat("buffer ", next_, " is to have an alignment of ", alignment,
                          ", but was stored with one of ",
                          std::size_t{1} << std::countr_zero(stored.offset),
                          ". Ask for no more than the run that wrote it, or take another file"));
    }
    return stored;
  }

  void commit(FileRange range) override {
    if (next_ < ranges_.size()) {
      file_.reserve(range.offset, range.bytes);  // a copy of the file may be sparse
    } else {
      append(range);
    }
    ++next_;
  }

 private:
  void read_header() {
    const std::size_t found = file_.read(0, std::as_writable_bytes(std::span(&header_, 1))).size();
    if (found < sizeof header_) {
      file_.refuse(concat("it was cut to ", found, " bytes, and its header alone has ",
                          sizeof header_, ". Restore it from a copy. ", headerless_advice));
    }
    if (header_.format != FileHeader().format) {
      file_.refuse(concat("its header says format ", header_.format,
                          ", but this release knows only 1 and 2. Take the release that wrote it. ",
                          headerless_advice));
    }
    if (header_.checksum != header_.right_checksum()) refuse_as_damaged(file_, "header");
    has_header_ = true;
  }

  void require_whole() const {
    if (const std::size_t size = file_.size(); has_header_ && size < header_.length) {
      file_.refuse(concat("it was cut to ", size, " bytes, and had ", header_.length,
                          ". Restore it from a copy, or remove it to start anew"));
    }
  }

  void read_tables() {
    BufferTable table;
    std::size_t end = sizeof header_;
    std::uint64_t checksum = empty_checksum;
    bool is_sound = true;
    for (std::size_t i = 0; is_sound && i < header_.buffers; ++i) {
      if (needs_table()) {
        table_ = align_up(end, file_block);
        end = table_ + file_.read(table_, std::as_writable_bytes(std::span(&table, 1))).size();
      }
      const FileRange range = ranges_.emplace_back(table.entries.at(i % BufferTable::capacity));
      is_sound = table.signature == table_signature && range.offset % file_block == 0 &&
                 range.offset >= end && range.offset < header_.length &&
                 range.bytes <= header_.length - range.offset;
      checksum = checksum_of(stored_form(range), checksum);
      end = range.end();
    }
    if (!is_sound || checksum != header_.entries_checksum || end != header_.length)
      refuse_as_damaged(file_, "table of buffers");
  }

  [[nodiscard]] bool needs_table() const { return ranges_.size() % BufferTable::capacity == 0; }
  [[nodiscard]] std::size_t new_table() const { return align_up(header_.length, file_block); }

  void write_header(FileHeader header) const {
    header.checksum = header.right_checksum();
    file_.write(0, stored_form(header));
  }

  void append(FileRange range) {
    FileHeader grown = header_;
    ++grown.buffers;
    grown.length = range.end();
    grown.entries_checksum = checksum_of(stored_form(range), header_.entries_checksum);
    const std::size_t table = needs_table() ? new_table() : table_;
    const std::size_t entry =
        table + sizeof(Signature) + ranges_.size() % BufferTable::capacity * sizeof(FileRange);

    change_or_undo(
        [&] {
          // The header comes first, or a crash would leave a file that looks like format 1.
          if (!has_header_) write_header(header_);
          file_.resize(header_.length);  // discards what an earlier crash has left
          file_.reserve(range.offset, range.bytes);
          if (needs_table()) file_.write(table, stored_form(table_signature));
          file_.write(entry, stored_form(range));
          write_header(grown);
        },
        [&] {
          if (has_header_) write_header(header_);
          file_.resize(has_header_ ? header_.length : 0);
        });
    ranges_.push_back(range);
    header_ = grown;
    has_header_ = true;
    table_ = table;
  }

  const AreaFile& file_;
  FileHeader header_;
  bool has_header_ = false;  // a file stays empty until its first buffer
  std::vector<FileRange> ranges_;
  std::size_t table_ = 0;  // the offset of the last table
  std::size_t next_ = 0;
};

/// Whether the file begins with the signature of format 2, or is a prefix of it, as an empty file
/// is. Throws if it has only traces of format 2, as when its start was overwritten or has moved.
bool is_recorded(const AreaFile& file) {
  std::array<std::byte, 2 * file_block> room{};
  const std::span start = file.read(0, room);
  const auto signature = stored_form(file_signature);
  const std::size_t common = std::min(start.size(), signature.size());
  if (std::ranges::equal(start.first(common), signature.first(common))) return true;
  const auto table = stored_form(table_signature);
  if (std::search(start.begin(), start.end(), table.begin(), table.end()) != start.end())
    refuse_as_damaged(file, "header");
  return false;
}

}  // namespace

std::unique_ptr<FileLayout> FileLayout::of(const AreaFile& file, bool headerless) {
  if (!headerless && is_recorded(file)) return std::make_unique<RecordedLayout>(file);
  return std::make_unique<HeaderlessLayout>(file);
}

}  // namespace transom::detail
