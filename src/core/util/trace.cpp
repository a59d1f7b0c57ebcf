#include "core/util/trace.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/settings.hpp"
#include "core/util/text.hpp"
#include "core/util/trace_file.hpp"

#include <unistd.h>

#include <bit>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <utility>

namespace transom::detail::trace {

std::atomic<bool> is_on = false;

namespace {

std::int64_t steady_time() noexcept {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string as_microseconds(std::int64_t nanoseconds) {
  const std::size_t size = magnitude(nanoseconds);
  return concat(nanoseconds < 0 ? "-" : "", size / 1000, ".", concat(1000 + size % 1000).substr(1));
}

/// Returns the length of the UTF-8 sequence that `text` starts with, or 0 if that is not valid.
std::size_t utf8_length(std::string_view text) noexcept {
  const auto length = static_cast<std::size_t>(std::countl_one(static_cast<std::uint8_t>(text[0])));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = static_cast<std::uint8_t>(text[0]) & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if (std::countl_one(static_cast<std::uint8_t>(c)) != 1) return 0;
    code = code << 6U | (static_cast<std::uint8_t>(c) & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 3> least{0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length - 2] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

/// Bytes that are not UTF-8 are taken for Latin-1.
std::string json_string(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result = "\"";
  while (!text.empty()) {
    const auto byte = static_cast<std::uint8_t>(text[0]);
    const std::size_t length = utf8_length(text);
    if (length == 0 || byte < ' ' || byte == '"' || byte == '\\') {
      result += {'\\', 'u', '0', '0', digits[byte / 16], digits[byte % 16]};
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result + '"';
}

std::string arguments_of(const TraceArgs& args) {
  std::string text;
  const auto add = [&](const char* key, const auto& value) {
    text += concat(text.empty() ? "\"" : ",\"", key, "\":", value);
  };
  if (args.peer) add("peer", *args.peer);
  if (args.bytes) add("bytes", *args.bytes);
  if (args.count) add("count", *args.count);
  if (args.buffer != nullptr && !args.buffer->name.empty()) {
    add("buffer", json_string(args.buffer->name));
  }
  return text;
}

/// This process's part of the timeline.
class Recorder {
 public:
  /// Never destroyed, as an engine may have static storage.
  static Recorder& instance() {
    static auto* const recorder = new Recorder;
    return *recorder;
  }

  void start(std::optional<int> world_rank) {
    const std::scoped_lock lock(mutex_);
    if (!file_) {
      const auto path = read_text("TRANSOM_TRACE");
      if (!path) return;
      file_.emplace(*path);
      zero_ = steady_time() - (system_time() - file_->origin());
      static_cast<void>(std::atexit(trace::flush));
      is_on.store(true, std::memory_order_release);
    }
    if (!world_rank || std::exchange(has_rank_, true)) return;
    process_ = *world_rank + 1;  // viewers take process 0 for the kernel
    events_ += concat(",\n", R"({"ph":"M","name":"process_name","pid":)", process_,
                      R"(,"args":{"name":"rank )", *world_rank, R"("}})");
  }

  void record(std::string_view name, const TraceArgs& args, std::int64_t start, std::int64_t end) {
    const std::scoped_lock lock(mutex_);
    thread_local const int thread = threads_++;
    // A viewer tells threads apart by their number alone.
    events_ +=
        concat(",\n", R"({"ph":"X","name":)", json_string(name), R"(,"pid":)", process_,
               R"(,"tid":)", thread == 0 ? process_ : process_ + (std::int64_t{thread} << 22U),
               R"(,"ts":)", as_microseconds(start - zero_), R"(,"dur":)",
               as_microseconds(end - start), R"(,"args":{)", arguments_of(args), "}}");
    constexpr std::int64_t second = 1'000'000'000;
    if (events_.size() > mib || end - written_at_ > second) write();
  }

  void flush() {
    const std::scoped_lock lock(mutex_);
    write();
  }

 private:
  void write() {
    written_at_ = steady_time();
    if (is_on && !events_.empty()) file_->append(std::exchange(events_, {}));
  }

  std::mutex mutex_;
  std::optional<File> file_;
  std::string events_;
  std::int64_t zero_ = 0;
  std::int64_t written_at_ = 0;
  std::int64_t process_ = getpid();
  int threads_ = 0;
  bool has_rank_ = false;
};

/// Runs `step`, and stops tracing if it throws, because a trace must not make the program fail.
template <class Step>
void run_or_stop(Step step) noexcept {
  try {
    step(Recorder::instance());
  } catch (const std::exception& error) {
    if (is_on.exchange(false)) warn(concat(error.what(), ". The trace ends here"));
  }
}

}  // namespace

void start(std::optional<int> world_rank) { Recorder::instance().start(world_rank); }

void flush() noexcept {
  run_or_stop([](Recorder& recorder) { recorder.flush(); });
}

void mark(std::string_view name) noexcept {
  if (!is_on) return;
  run_or_stop([name, now = steady_time()](Recorder& recorder) {
    recorder.record(name, {}, now, now);
    recorder.flush();
  });
}

void Span::begin(const char* name, const TraceArgs& args) noexcept {
  open_ = {name, args, steady_time()};
}

void Span::end() noexcept {
  if (std::uncaught_exceptions() > 0) open_->args.buffer = nullptr;  // it may have been freed
  run_or_stop([this, now = steady_time()](Recorder& recorder) {
    recorder.record(open_->name, open_->args, open_->start, now);
  });
}

}  // namespace transom::detail::trace
