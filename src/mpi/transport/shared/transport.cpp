#include "mpi/transport/shared/transport.hpp"

#include "core/copy/copy.hpp"
#include "mpi/window/processor_atomics.hpp"

namespace transom::detail::shared {
namespace {

class Channel final : public detail::Channel {
 public:
  Ticket put(const Transfer& transfer) override {
    copy(transfer.plan);
    return 0;
  }

  Ticket get(const Transfer& transfer) override { return put(transfer); }

  Ticket accumulate(const Transfer& transfer, Scalar scalar, Op op) override {
    accumulate_by_processor(transfer.plan, scalar, op);
    return 0;
  }

  Ticket accumulate_one(const Remote& /*remote*/, std::uintptr_t element, const std::byte* operand,
                        Scalar scalar, Op op) override {
    accumulate_by_processor(element, operand, scalar, op);
    return 0;
  }

  std::uint64_t update(const Remote& /*remote*/, std::uintptr_t element,
                       const Update& how) override {
    return update_by_processor(element, how);
  }

  void notify(const Remote& /*remote*/, std::uintptr_t counter) override { increment(counter); }

  bool test(int /*rank*/, Ticket /*ticket*/) override { return true; }
  void wait(int /*rank*/, Ticket /*ticket*/) override {}
  void wait_source(int /*rank*/, Ticket /*ticket*/) override {}
  void flush(int /*rank*/) override {}
  void flush() override {}
  void push() override {}
  void retire() override {}
  [[nodiscard]] bool is_idle() const override { return true; }
};

}  // namespace

std::shared_ptr<detail::Channel> Transport::open_channel() { return std::make_shared<Channel>(); }

}  // namespace transom::detail::shared
