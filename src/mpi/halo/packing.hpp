/// \file
/// How the host fills messages and ghosts. A message holds field after field.
#pragma once

#include "mpi/halo/fields.hpp"

namespace transom::detail::halo {

/// Copies a slice of the fields' cells into or out of the message of each link, if that is not
/// null.
void transfer(const Schedule& schedule, Way way, const Fields& fields, const Slice& slice,
              std::span<std::byte* const> messages);

void wrap(const Schedule& schedule, const Fields& fields);

}  // namespace transom::detail::halo
