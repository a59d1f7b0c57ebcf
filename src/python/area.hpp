#pragma once

#include "python/call.hpp"

namespace transom::python {

using Area = Handle<transom_area, transom_area_destroy>;
using Signal = Handle<transom_signal, transom_signal_destroy>;

/// A new Python object for a handle of that area, which has yet to be given its value.
template <class T>
[[nodiscard]] std::unique_ptr<T> handle_in(const Area& area) {
  return std::make_unique<T>(area.area());
}

}  // namespace transom::python
