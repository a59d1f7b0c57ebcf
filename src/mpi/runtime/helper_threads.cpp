// Linux does not record who started a thread, and MPI names none of its own. But the outermost code
// address on a thread's stack, past those of the C library, is in whatever started it.
#include "mpi/runtime/helper_threads.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <vector>

namespace transom::detail {
namespace {

/// Every thread begins in these.
constexpr std::array c_libraries{"libc.", "libc-", "libpthread", "ld-"};
constexpr std::array sanitizers{"libasan", "libtsan", "libclang_rt"};

constexpr std::array helper_libraries{
    "libmpi.", "libmpi_", "libmpich", "libopen-", "mca_",      "libpmi",   "libpals",  "libucs.",
    "libuct",  "libucp.", "libucc.",  "libpsm",   "libfabric", "libhcoll", "libcuda.", "libnccl"};

struct Code {
  std::uintptr_t first;
  std::size_t bytes;
  std::string file;
};

std::vector<Code> list_code() {
  std::vector<Code> all;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & unsigned{PF_X}) == 0) continue;
          static_cast<std::vector<Code>*>(found)->push_back(
              {object->dlpi_addr + segment.p_vaddr, segment.p_memsz,
               std::string(base_name(object->dlpi_name))});
        }
        return 0;
      },
      &all);
  return all;
}

/// From the stack pointer into the C library's record of the thread, which lies above the stack and
/// holds the function that it started with. Empty if the thread runs.
std::vector<std::uintptr_t> read_stack(ThreadId thread) {
  std::ifstream state(concat("/proc/self/task/", thread, "/syscall"));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(state), {});
  std::uintptr_t record = 0;
  std::size_t unused = 0;
  if (fields.size() < 3 || syscall(SYS_get_robust_list, thread, &record, &unused) != 0) return {};
  const std::uintptr_t bottom = std::stoull(fields[fields.size() - 2], nullptr, 0);
  const std::uintptr_t top = record + kib;
  if (top - bottom > 4 * mib) return {};  // the main thread, whose record is elsewhere

  std::vector<std::uintptr_t> words((top - bottom) / sizeof(std::uintptr_t));
  std::ifstream memory;  // which, unlike a load, survives the end of the thread
  memory.rdbuf()->pubsetbuf(nullptr, 0);
  memory.open("/proc/self/mem", std::ios::binary);
  memory.seekg(static_cast<std::streamoff>(bottom));
  memory.read(reinterpret_cast<char*>(words.data()), std::ssize(std::as_bytes(std::span(words))));
  if (!memory) words.clear();
  return words;
}

}  // namespace

bool is_idle_helper(ThreadId thread) {
  std::vector<std::uintptr_t> stack = read_stack(thread);
  if (stack.empty()) return false;
  std::ranges::reverse(stack);
  const std::vector<Code> code = list_code();
  bool is_sanitized = false;
  for (const std::uintptr_t word : stack) {
    if (word == 0) continue;
    const auto owner =
        std::ranges::find_if(code, [&](const Code& one) { return word - one.first < one.bytes; });
    if (owner == code.end()) continue;
    const auto is_named = [&](const char* prefix) { return owner->file.starts_with(prefix); };
    if (std::ranges::any_of(sanitizers, is_named)) {
      is_sanitized = true;
    } else if (std::ranges::none_of(c_libraries, is_named)) {
      return std::ranges::any_of(helper_libraries, is_named);
    }
  }
  return is_sanitized;  // the C library's own threads run the application's timers
}

}  // namespace transom::detail
