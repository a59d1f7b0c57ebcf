#include "cuda/transport/staging/control_message.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {

void throw_gone(int origin, const char* what) {
  throw Error(concat("a request of rank ", origin, " names ", what,
                     " that is gone. Was a view used after its buffer was dropped?"));
}

}  // namespace transom::detail::gpu
