/// \file
/// The parts of `transom._core`. It holds what must be fast, and what keeps memory safe. The
/// package's Python classes stand on it.
#pragma once

#include <nanobind/nanobind.h>

namespace transom::python {

void bind_views(nanobind::module_& module);
void bind_areas(nanobind::module_& module);
void bind_memory(nanobind::module_& module);
void bind_engines(nanobind::module_& module);
void bind_plans(nanobind::module_& module);
void bind_mailboxes(nanobind::module_& module);

}  // namespace transom::python
