#include "mpi/runtime/threads.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <link.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace transom::detail {
namespace {

/// Every thread begins in these.
constexpr std::array c_libraries{"libc.", "libc-", "libpthread", "ld-"};
constexpr std::array sanitizers{"libasan", "libtsan", "libclang_rt"};

/// Their threads never call Transom. Importing NumPy starts those of OpenBLAS.
constexpr std::array helper_libraries{
    "libmpi.",   "libmpi_",  "libmpich", "libopen-", "mca_",        "libpmi",
    "libpals",   "libucs.",  "libuct",   "libucp.",  "libucc.",     "libpsm",
    "libfabric", "libhcoll", "libcuda.", "libnccl",  "libopenblas", "libscipy_openblas"};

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

/// Whether a thread sleeps, and was started by MPI, a network library, CUDA or OpenBLAS. It
/// is false wherever the system does not say. Linux does not record who started a thread, and MPI
/// names none of its own. But the outermost code address on a thread's stack, past those of the C
/// library, is in whatever started it.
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

/// Lists a thread as the library's until it ends.
class InternalThreadTag {
 public:
  InternalThreadTag() {
    const std::scoped_lock lock(all().mutex);
    all().ids.insert(this_thread_id());
  }
  InternalThreadTag(const InternalThreadTag&) = delete;
  InternalThreadTag& operator=(const InternalThreadTag&) = delete;
  ~InternalThreadTag() {
    const std::scoped_lock lock(all().mutex);
    all().ids.erase(this_thread_id());
  }

  [[nodiscard]] static bool is_internal(ThreadId id) {
    const std::scoped_lock lock(all().mutex);
    return all().ids.contains(id);
  }

 private:
  struct InternalThreads {
    std::mutex mutex;
    std::set<ThreadId> ids;
  };

  /// Never destroyed, as a thread may outlast the statics.
  static InternalThreads& all() {
    static auto* const threads = new InternalThreads;
    return *threads;
  }
};

}  // namespace

ThreadId this_thread_id() noexcept {
  thread_local const ThreadId id = gettid();
  return id;
}

void become_library_thread(const char* role) {
  thread_local const InternalThreadTag tag;
  std::array<char, 16> name{};  // all that Linux keeps
  std::snprintf(name.data(), name.size(), "transom-%s", role);
  static_cast<void>(pthread_setname_np(pthread_self(), name.data()));
}

bool has_process_barrier() noexcept {
  static const long offered = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
  return offered > 0 && (offered & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

void process_barrier() {
  // Registering takes milliseconds, which a process that never needs this should not pay.
  static const long registered =
      syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
  if (registered != 0 || syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
    throw Error("membarrier failed: " + system_error_text(errno));
  }
}

bool has_other_threads(std::span<const ThreadId> known) {
  namespace fs = std::filesystem;
  std::error_code failure;
  for (fs::directory_iterator task("/proc/self/task", failure); task != fs::directory_iterator();
       task.increment(failure)) {
    const ThreadId id = std::stoi(task->path().filename());
    if (std::ranges::count(known, id) == 0 && !InternalThreadTag::is_internal(id) &&
        !is_idle_helper(id)) {
      return true;
    }
  }
  return static_cast<bool>(failure);
}

}  // namespace transom::detail
