// The application's own device memory as a buffer.
#include "core/util/text.hpp"
#include "cuda/area/device_area_impl.hpp"

#include <transom/error.hpp>
#include <transom/layout/detail/checks.hpp>

namespace transom::detail::gpu {
namespace {

void check_exposable(const ViewDescriptor& memory, int device) {
  check_own_array(memory);
  if (memory.size() == 0) return;
  const PointerInfo found = examine(bounds_of(memory));
  if (found.memory_type != MemoryType::device) {
    throw InvalidArgument(concat("a device area's expose was given ", extents_text(memory),
                                 " elements that are not all in device memory. For host memory, ",
                                 "use WindowArea::expose"));
  }
  if (found.device >= 0 && found.device != device) {
    throw InvalidArgument(concat("expose was given memory of the wrong device: ", found.device,
                                 ", while the area is on device ", device));
  }
}

}  // namespace

/// The application's reference to an exposed buffer. Graphs may keep the Allocation for longer.
class DeviceAreaImpl::ExposedRef {
 public:
  ExposedRef(DeviceAreaImpl& area, std::shared_ptr<const DeviceAllocation> buffer) noexcept
      : area_(area), buffer_(std::move(buffer)) {}
  ExposedRef(const ExposedRef&) = delete;
  ExposedRef& operator=(const ExposedRef&) = delete;

  ~ExposedRef() {
    or_end_job("requests may still touch exposed device memory that is being freed", [this] {
      buffer_->area->if_open([this](AreaContext& /*context*/, const auto& /*extensions*/) {
        if (area_.open) area_.revoke(*buffer_->block);
      });
    });
  }

 private:
  DeviceAreaImpl& area_;
  std::shared_ptr<const DeviceAllocation> buffer_;
};

std::shared_ptr<const Allocation> DeviceAreaImpl::expose(const std::shared_ptr<AreaImpl>& host,
                                                         const AllocRequest& request,
                                                         const ViewDescriptor& memory) {
  begin_collective(*host, request.collective);
  agree_on_sizes(*host, request, [] {});
  std::optional<DeviceScope> scope;
  all_or_none(context_->env.team, [&] {
    scope.emplace(device_);
    check_exposable(memory, device_);
  });
  const auto made = make_allocation(
      host, request, add_block(context_->allocator.expose(memory.ptr.address, request.bytes())));
  gather_extents(context_->host, request, *made);
  return {std::make_shared<ExposedRef>(*this, made), made.get()};
}

/// Staged requests that come later find no memory, and those that have begun are waited for.
void DeviceAreaImpl::revoke(DeviceBlock& exposed) {
  {
    const std::scoped_lock lock(context_->staging.pool.mutex);
    exposed.bytes = 0;
  }
  await_own_streams();
}

}  // namespace transom::detail::gpu
