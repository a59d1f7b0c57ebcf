#include "python/engine.hpp"
#include "python/module.hpp"

#include <nanobind/stl/unique_ptr.h>

namespace transom::python {
namespace {

struct Mailbox {
  explicit Mailbox(const std::shared_ptr<Activity>& area) : handle(area) {}

  Handle<transom_mailbox, transom_mailbox_destroy> handle;
  transom_type type = 0;
  std::size_t item_size = 0;
  User user;
};

std::unique_ptr<Mailbox> make_mailbox(const Engine& engine, transom_type type) {
  EngineState& state = *engine.state;
  auto mail = std::make_unique<Mailbox>(state.handle.area());
  mail->type = type;
  check(transom_type_size(type, &mail->item_size));
  Call(state.handle.activity(), Call::Kind::collective, &state.user)(
      transom_mailbox_create, state.handle.get(), type, mail->handle.out());
  return mail;
}

void push(Mailbox& mail, int rank, nb::handle items) {
  const View view = view_of(items, {"push", &mail.handle.activity()});
  require_same_dtype("push", mail.type, view.layout.type);
  Call(mail.handle.activity(), mail.user)(transom_mailbox_push_view, mail.handle.get(), rank,
                                          &view.layout);
}

/// The handler gets a copy of the items, as Python code may keep what it is given.
void exchange(Mailbox& mail, const nb::callable& handler) {
  Call call(mail.handle.activity(), Call::Kind::collective, &mail.user);
  auto deliver = [&](int from, const void* items, std::size_t count) {
    return call.call_back([&] {
      const auto copy = nb::steal(PyByteArray_FromStringAndSize(
          static_cast<const char*>(items), static_cast<Py_ssize_t>(count * mail.item_size)));
      if (!copy) throw nb::python_error();
      handler(from, copy);
    });
  };
  const transom_mail_handler handle = [](void* context, int from, const void* items,
                                         std::size_t count) {
    return (*static_cast<decltype(deliver)*>(context))(from, items, count) ? 0 : 1;
  };
  call(transom_mailbox_exchange, mail.handle.get(), handle, &deliver);
}

}  // namespace

void bind_mailboxes(nb::module_& module) {
  module.def("mailbox", make_mailbox);
  nb::class_<Mailbox>(module, "Mailbox", nb::is_final())
      .def("push", push)
      .def("exchange", exchange);
}

}  // namespace transom::python
