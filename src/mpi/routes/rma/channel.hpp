#pragma once

#include "mpi/routes/rma/transport.hpp"

#include <memory>
#include <memory_resource>
#include <unordered_map>
#include <vector>

namespace transom::detail::rma {

/// Issues each request at once, and completes them by flushing their target. It avoids `MPI_Rput`
/// and strided `MPI_Rget`, which several MPIs get wrong.
class Channel final : public detail::Channel, public std::enable_shared_from_this<Channel> {
 public:
  explicit Channel(std::shared_ptr<Transport> transport) : transport_(std::move(transport)) {}
  ~Channel() override;

  Ticket put(const Transfer& transfer) override;
  Ticket get(const Transfer& transfer) override;
  Ticket accumulate(const Transfer& transfer, Scalar scalar, Op op) override;
  std::uint64_t update(const Remote& remote, std::uintptr_t element, const Update& how) override;
  void notify(const Remote& remote, std::uintptr_t counter) override;
  bool test(int rank, Ticket ticket) override;
  void wait(int rank, Ticket ticket) override;
  void wait_source(int rank, Ticket ticket) override;
  void flush(int rank) override;
  void flush() override;
  void retire() override;

 private:
  /// The unfinished requests to one rank.
  struct Peer {
    Ticket first = 0;
    std::uint64_t settles = 0;  // the transport's count, at the latest request
    std::vector<MPI_Win> windows;
    std::vector<std::shared_ptr<const Owner>> buffers;
    std::pmr::monotonic_buffer_resource staging;
    std::vector<CopyPlan> unpacks;  // of gets, from the staging
    MPI_Request probe = MPI_REQUEST_NULL;
    std::byte probed{};
  };
  using Peers = std::unordered_map<int, Peer>;

  template <class Issue>
  Ticket move(const Transfer& transfer, End local, Issue issue);
  template <class Issue>
  void stage(const Transfer& transfer, End local, Issue issue);
  Peer& admit(const Transfer& transfer, std::size_t staged_bytes);
  [[nodiscard]] Peers::iterator unfinished(int rank, Ticket ticket);
  [[nodiscard]] static bool answers(int rank, Peer& peer);
  void complete_locally(int rank, Peer& peer);
  void complete(Peers::iterator entry);

  std::shared_ptr<Transport> transport_;
  Peers peers_;
  Ticket last_ticket_ = 0;
  std::size_t calls_ = 0;         // since nothing was unfinished
  std::size_t staged_bytes_ = 0;  // likewise
};

}  // namespace transom::detail::rma
