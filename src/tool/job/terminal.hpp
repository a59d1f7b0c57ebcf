#pragma once

namespace transom::tool {

/// Returns whether what this process prints ends up on a terminal that takes escape sequences.
/// Under a launcher it is the launcher's own output that counts, which only its node can see.
[[nodiscard]] bool prints_to_terminal();

}  // namespace transom::tool
