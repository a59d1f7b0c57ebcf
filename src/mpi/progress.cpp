#include "mpi/progress.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <utility>
#include <vector>

namespace transom::detail {
namespace {

struct Roll {
  std::shared_mutex mutex;
  std::vector<Service*> services;
  std::atomic<std::size_t> count = 0;
  std::atomic<int> editors = 0;  // servers stand back for these, or spinning ones would starve them

  template <class Edit>
  void change(Edit edit) {
    ++editors;
    const std::scoped_lock lock(mutex);
    --editors;
    edit(services);
    count = services.size();
  }
};

/// Never destroyed, as a progress thread may outlive `main`.
Roll& roll() {
  static auto* const instance = new Roll;
  return *instance;
}

thread_local Service* favoured = nullptr;

}  // namespace

Enrolment::Enrolment(Service& service) : service_(service) {
  roll().change([&](auto& services) { services.push_back(&service_); });
}

Enrolment::~Enrolment() {
  roll().change([&](auto& services) { std::erase(services, &service_); });
}

Favour::Favour(Service& service) noexcept : previous_(std::exchange(favoured, &service)) {}

Favour::~Favour() { favoured = previous_; }

Service* Favour::current() noexcept { return favoured; }

std::size_t service_count() noexcept { return roll().count; }

Served serve_all() {
  Roll& all = roll();
  Served most = Served::not_here;
  if (all.count == 0 || all.editors != 0) return most;
  const std::shared_lock lock(all.mutex);
  for (Service* service : all.services) most = std::max(most, service->serve(1));
  return most;
}

}  // namespace transom::detail
