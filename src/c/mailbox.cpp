#include "c/view.hpp"
#include "core/copy/copy.hpp"
#include "core/util/arithmetic.hpp"

struct transom_mailbox {
  transom::detail::MailboxBase mail;
  transom_type type;
  std::size_t item_size;
};

using namespace transom::detail;
using namespace transom::detail::c;

transom_status transom_mailbox_create(const transom_engine* engine, transom_type type,
                                      transom_mailbox** mailbox) {
  return guarded([&] {
    ArgumentChecks checks(*given(engine, "an engine").area);
    transom_mailbox*& made = result(mailbox);
    const ElementType& item = type_of(type).element;
    const transom::Engine& host = engine->on_host("a mailbox");
    checks.passed();
    made = new transom_mailbox{{host, item}, type, item.size};
  });
}

void transom_mailbox_destroy(transom_mailbox* mailbox) { delete mailbox; }

transom_status transom_mailbox_push(transom_mailbox* mailbox, int rank, const void* items,
                                    size_t count) {
  return guarded([&] {
    const auto bytes = checked_product(std::array{count}, given(mailbox, "a mailbox").item_size);
    if (!bytes) throw transom::InvalidArgument(concat("cannot push ", as_given(count), " items"));
    mailbox->mail.push_all(rank, given(static_cast<const std::byte*>(items), *bytes, "the items"));
  });
}

transom_status transom_mailbox_push_view(transom_mailbox* mailbox, int rank,
                                         const transom_view* items) {
  return guarded([&] {
    constexpr const char* call = "push";
    require_same_type(call, given(mailbox, "a mailbox").type, given(items, "the items").type);
    IndexLists lists;
    const ViewDescriptor from = operand_of(call, *items, lists);
    require_on_host(call, "items", from.ptr);
    const auto bytes = checked_product(from.shape(), from.element_size);
    if (!bytes) throw transom::InvalidArgument("the size of a selection overflows");
    if (!from.indices && is_contiguous(from))
      return mailbox->mail.push_all(rank, {to_pointer(from.ptr.address), *bytes});

    const auto packed = std::make_unique_for_overwrite<std::byte[]>(*bytes);
    copy(CopyPlan(call, dense_view({address_of(packed.get())}, from.shape(), from.element_size),
                  from));
    mailbox->mail.push_all(rank, {packed.get(), *bytes});
  });
}

transom_status transom_mailbox_exchange(transom_mailbox* mailbox, transom_mail_handler handler,
                                        void* context) {
  return guarded([&] {
    if (handler == nullptr) throw_null("a mailbox's handler");
    const auto handle = [&](int from, std::span<const std::byte> items) {
      const int code = handler(context, from, items.data(), items.size() / mailbox->item_size);
      if (code != 0) throw transom::Error(concat("a mailbox's handler has returned ", code));
    };
    given(mailbox, "a mailbox").mail.exchange(std::cref(handle));
  });
}
