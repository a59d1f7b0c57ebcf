// The parsers of sizes, times and settings.

#include "core/util/settings.hpp"

#include "core/util/quantities.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <cstdint>
#include <cstdlib>

namespace {

using namespace transom::detail;

void require(bool holds) {
  if (!holds) std::abort();
}

template <class Read>
void read_as_setting(const std::string& text, Read read) {
  setenv("TRANSOM_TIMEOUT", text.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): one thread
  try {
    static_cast<void>(read("TRANSOM_TIMEOUT"));
  } catch (const transom::InvalidArgument& error) {
    require(std::string_view(error.what()).find("Set it to") != std::string_view::npos);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  const auto bytes = parse_size(text);
  require(parse_size(concat(" ", text, "\r\n")) == bytes);
  if (bytes) require(parse_size(concat(*bytes)) == bytes && !bytes_text(*bytes).empty());

  const auto time = parse_duration(text, std::chrono::seconds(1));
  if (time) require(time->count() >= 0 && parse_duration(duration_text(*time)).has_value());

  read_as_setting(text, read_switch);
  read_as_setting(text, read_limit);
  return 0;
}
