#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "tool/report/document.hpp"
#include "tool/report/text.hpp"

#include <transom/error.hpp>

#include <nlohmann/json.hpp>

#include <cerrno>
#include <fstream>

namespace transom::report {
namespace {

using detail::concat;

// A default run takes 200 KiB and 6 levels. Each rank adds about 80 bytes, and 3 values.
constexpr std::size_t most_file_bytes = 32 * detail::mib;
constexpr std::size_t most_levels = 32;
constexpr std::size_t most_values = 2'000'000;
constexpr std::size_t most_keys = 500;  // in one object, whose keys are searched one by one

/// Stops a little beyond `most_file_bytes`, so that a pipe or a device cannot exhaust the memory.
std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::string chunk(detail::mib, '\0'); file && text.size() <= most_file_bytes;) {
    file.read(chunk.data(), std::ssize(chunk));
    text.append(chunk, 0, static_cast<std::size_t>(file.gcount()));
  }
  if (file.fail() && !file.eof())
    throw InvalidArgument(concat("cannot read \"", path, "\": ", detail::system_error_text(errno)));
  return text;
}

/// Says which limit the text exceeds, if any, before the parser spends stack, memory or time on it.
std::string exceeded_limit(const std::string& text) {
  if (text.size() > most_file_bytes)
    return concat("is larger than ", detail::bytes_text(most_file_bytes));
  std::array<std::size_t, most_levels + 1> keys{};
  std::size_t level = 0;
  std::size_t values = 0;
  bool is_in_string = false;
  for (const char *next = text.data(), *const end = next + text.size(); next < end; ++next) {
    const char c = *next;
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) {
      if (c == '\\' && next + 1 < end) ++next;
    } else if (c == '[' || c == '{' || c == ',') {
      if (++values > most_values) return concat("has more than ", most_values, " values");
      if (c == ',') continue;
      if (++level > most_levels) return concat("is nested more than ", most_levels, " levels deep");
      keys[level] = 0;
    } else if ((c == ']' || c == '}') && level > 0) {
      --level;
    } else if (c == ':' && ++keys[level] > most_keys) {
      return concat("has an object with more than ", most_keys, " keys");
    }
  }
  return {};
}

/// Returns the JSON library's message without its error code.
std::string reason_of(const Json::exception& error) {
  const std::string_view text = error.what();
  return printable(std::string(text.substr(text.find(']') + 2, 200)));
}

}  // namespace

Report load(const std::string& path) {
  const auto invalid_file = [&](const auto&... why) {
    return InvalidArgument(concat("\"", path, "\" ", why...));
  };
  constexpr const char* wanted = ". Give a file from transom bench --json";
  const std::string text = read_file(path);
  if (text.empty()) throw invalid_file("is empty", wanted);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw invalid_file("is UTF-16. Save it as UTF-8");
  if (const std::string excess = exceeded_limit(text); !excess.empty())
    throw invalid_file(excess, ", which is the limit for a report", wanted);
  Json document;
  try {
    document = Json::parse(text);
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size())
      throw invalid_file("is cut off after ", text.size(),
                         " bytes. Copy it again, or repeat the run");
    throw invalid_file("is not JSON: ", reason_of(error), wanted);
  } catch (const Json::exception& error) {
    throw invalid_file("is damaged: ", reason_of(error));
  }
  if (!document.is_object() || document.value("format", Json()) != format_name) {
    throw invalid_file("is JSON, but does not hold Transom's results", wanted);
  }
  try {
    if (document.at("format_version").get<double>() <= format_version)
      return parse_report(document);
  } catch (const Json::exception& error) {
    throw invalid_file("is damaged: ", reason_of(error));
  } catch (const InvalidArgument& error) {
    throw invalid_file("cannot be used: ", detail::without_prefix(error.what()));
  }
  throw invalid_file("has format version ", document["format_version"].dump(),
                     ", but this transom reads up to ", format_version, ". Use a newer one");
}

}  // namespace transom::report
