#include "python/module.hpp"

#include "python/call.hpp"

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace transom::python;
  nb::set_leak_warnings(false);  // objects are kept on purpose at exit
  load_error_classes();
  transom_set_interrupt(Call::is_interrupted);
  bind_views(module);
  bind_areas(module);
  bind_memory(module);
  bind_engines(module);
  bind_plans(module);
  bind_mailboxes(module);

  module.attr("version") = transom_version();
  module.attr("has_cuda") = transom_has_cuda() != 0;
  module.def("stop_other_threads", stop_other_threads);
  module.def("prepare_finalize", transom_prepare_finalize,
             nb::call_guard<nb::gil_scoped_release>());
}
