
#include "core/util/text.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/area/check/race_detector.hpp"

#include <transom/error.hpp>
#include <transom/layout/detail/checks.hpp>

namespace transom {
namespace detail {
namespace {

/// How long a thread that may not enter MPI waits for the main thread to make progress. The wait
/// needs a limit, as the main thread could be blocked in joining this one.
constexpr auto time_for_another_thread = std::chrono::seconds(5);

void check_exposable(const ViewDescriptor& memory) {
  if (is_on_device(memory.ptr)) {
    throw InvalidArgument(
        "expose takes host memory, but was given a device's. Use DeviceWindowArea::expose");
  }
  check_own_array(memory);
}

/// Collective. Messages are safe and quick, as the array's owner executes them. One-sided calls are
/// for an MPI without a progress hook, where messages would progress only in Transom's own calls.
Route choose_route_to_exposed(AreaContext& context) {
  if (context.team.size() == 1) return Route::shared;
  const Route usual = context.pool.route();
  bool has_fallen_back = false;
  if ((usual == Route::shared || usual == Route::rma) && !all_have_progress_hook(context.team)) {
    try {
      context.dynamic_window.emplace(context.team);
    } catch (const MpiError& error) {  // thrown on every rank
      if (context.requested_route() == Route::rma) throw_no_window(error);
      has_fallen_back = true;
    }
  }
  if (context.dynamic_window) context.allow_messages_on_rma();
  context.progress.start(true, has_fallen_back);
  return context.dynamic_window ? Route::rma : Route::message;
}

/// Returns once no request of a host engine touches the array any more, or ever will.
void revoke(AreaContext& context, const Window& window) {
  const Team& team = context.team;
  context.channels.submit_logs();
  window.revoke();
  const DynamicWindow* const dynamic = window.dynamic();
  const auto deadline = std::chrono::steady_clock::now() + time_for_another_thread;
  team.wait_to_the_end("other ranks' requests on an exposed array that is being freed", [&] {
    const bool is_in_use =
        context.am.is_accessing(window) || (dynamic != nullptr && dynamic->is_in_use(window.id()));
    if (is_in_use && std::chrono::steady_clock::now() > deadline) {
      team.require_mpi("freeing an exposed buffer while another rank accesses it");
    }
    return !is_in_use;
  });
  const std::uintptr_t first = address_of(window.own().data());
  const CopyPlan::Bounds array{first, first + window.own().size()};
  if (team.may_enter_mpi()) {
    context.channels.wait_until_unused(array);
  } else if (context.channels.may_use(array)) {
    warn(concat("freeing an exposed buffer under this rank's own requests needs MPI, but ",
                thread_rule, ". The requests go on until they are completed"));
  }
  if (may_progress() && team.may_enter_mpi()) window.detach();  // otherwise a later collective does
}

/// The application's reference to an exposed buffer. Requests may keep the Allocation for longer,
/// but the array may be freed as soon as this is destroyed, so the destructor waits for them.
class ExposedRef {
 public:
  explicit ExposedRef(std::shared_ptr<const Allocation> buffer) noexcept
      : buffer_(std::move(buffer)) {}
  ExposedRef(const ExposedRef&) = delete;
  ExposedRef& operator=(const ExposedRef&) = delete;

  ~ExposedRef() {
    or_end_job("requests may still touch an exposed array that is being freed", [this] {
      buffer_->area->if_open([this](AreaContext& context, const auto& extensions) {
        for (const auto& one : extensions) one->before_revoke(buffer_->window->own());
        revoke(context, *buffer_->window);
        for (const auto& one : extensions) one->after_revoke();
      });
    });
  }

 private:
  std::shared_ptr<const Allocation> buffer_;
};

}  // namespace

void check_own_array(const ViewDescriptor& memory) {
  if (memory.ptr.buffer != nullptr) {
    throw InvalidArgument(concat("expose takes the application's own memory, but was given ",
                                 view_text(memory.ptr.buffer, memory.ptr.rank), " of a buffer",
                                 buffer_note(memory.ptr.buffer)));
  }
  if (!is_contiguous(memory)) {
    throw InvalidArgument(concat("expose takes contiguous memory, but the view of ",
                                 extents_text(memory),
                                 " has gaps or is transposed. Expose the whole array"));
  }
}

}  // namespace detail

/// No other rank maps the array, and it costs no MPI window of its own.
std::shared_ptr<const detail::Allocation> WindowArea::expose_view(
    const detail::ViewDescriptor& memory, const detail::ElementType& type, std::string_view name,
    CallSite where) {
  using namespace detail;
  const std::shared_ptr<AreaImpl>& area = inside();
  const AllocRequest request{calls::expose, memory.size(), type.size, 1, {.name = name}, &type};
  AreaContext& context = area->context(request.collective.text());
  agree_on_sizes(*area, request, [&] { check_exposable(memory); });

  if (!context.route_to_exposed) context.route_to_exposed = choose_route_to_exposed(context);
  const auto made = make_allocation(
      area, request,
      context.pool.expose({{to_pointer(memory.ptr.address), request.bytes()},
                           *context.route_to_exposed,
                           context.dynamic_window ? &*context.dynamic_window : nullptr}));
  made->direct = &area->own_rank_only();
  made->direct_bases = &made->window->base();
  context.synchronize();
  gather_extents(context, request, *made);

  const auto buffer = checking::register_buffer(made, type.size, where);
  return {std::make_shared<ExposedRef>(buffer), buffer.get()};
}

}  // namespace transom
