#include "mpi/sync/call_name.hpp"

#include "core/util/text.hpp"

#include <cstdlib>
#include <map>
#include <mutex>

namespace transom::detail {
namespace {

struct CallNameTable {
  std::mutex mutex;
  std::map<std::uint32_t, const char*> by_id{{calls::finalize.id(), calls::finalize.text()}};
};

/// Never destroyed, as an area may have static storage.
CallNameTable& call_names() {
  static auto* const instance = new CallNameTable;
  return *instance;
}

}  // namespace

CallNames::CallNames(std::initializer_list<CallName> names) {
  const std::scoped_lock lock(call_names().mutex);
  for (const CallName& name : names) {
    const std::string_view known = call_names().by_id.emplace(name.id(), name.text()).first->second;
    if (known == name.text()) continue;
    warn(concat("the calls \"", known, "\" and \"", name.text(), "\" have the same id"));
    std::abort();
  }
}

const char* CallName::text_of(std::uint32_t id) {
  const std::scoped_lock lock(call_names().mutex);
  const auto found = call_names().by_id.find(id);
  return found != call_names().by_id.end() ? found->second : "a call that this program lacks";
}

}  // namespace transom::detail
