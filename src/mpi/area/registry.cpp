#include "mpi/area/registry.hpp"

#include "core/memory/pages.hpp"
#include "core/util/launcher.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/area/check/race_detector.hpp"
#include "mpi/area/heap_impl.hpp"
#include "mpi/area/options.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/runtime/installation.hpp"
#include "mpi/runtime/progress_hook.hpp"

#include <transom/error.hpp>

#include <dlfcn.h>

#include <random>
#include <vector>

namespace transom::detail {
namespace {

constexpr const char* freeing = "freeing an area";
constexpr const char* unwatched = "the other ranks cannot be told that this one has no area";

std::uint64_t agree_on_id(const Team& team) {
  std::array<std::uint64_t, 1> id{};
  all_or_none(team, [&] {
    std::random_device entropy;
    id[0] = std::uniform_int_distribution<std::uint64_t>()(entropy);
  });
  allreduce(team, team.comm(), id, MPI_BXOR);
  return id[0];
}

/// Collective. Gives a new area its heap and, in the checked mode, its race detector.
void add_heap_and_detector(const std::shared_ptr<AreaImpl>& area,
                           const WindowAreaOptions& options) {
  const std::size_t bytes = options.heap_bytes;
  std::shared_ptr<Allocation> reserve;
  if (area->context("a heap").collectives.allreduce_max(calls::allocate, MinMax(bytes)).most() != 0)
    reserve = allocate_within(area, {calls::allocate, bytes, 1, page_size(), {.name = "heap"}});
  const auto heap = std::make_shared<HeapImpl>(area, reserve);
  // A Heap cannot be moved, so make_unique could not take it.
  std::unique_ptr<Heap> facade(new Heap(Access::make<Heap>(heap)));
  // The reserve gives up its slot, because it is never freed.
  area->set_heap(std::move(facade),
                 reserve ? std::exchange(reserve->slot, std::nullopt) : std::nullopt);
  if (!*options.check) return;

  const auto detector = std::make_shared<checking::RaceDetector>(area->context("the checked mode"));
  area->attach(detector);
  if (!reserve) return;
  static_cast<void>(
      detector->buffers.add(reserve, 1, checking::BufferRegistry::Kind::heap_reserve, {}));
  heap->stamps = detector->stamps = std::make_shared<checking::HeapStamps>(area, *reserve);
}

}  // namespace

Registry& Registry::instance() {
  static auto* const registry = new Registry;
  return *registry;
}

void Registry::watch_for_finalize() {
  int initialized = 0;
  int finalized = 0;
  or_end_job(unwatched, [&] {
    TRANSOM_MPI(MPI_Initialized, &initialized);
    TRANSOM_MPI(MPI_Finalized, &finalized);
  });
  const std::scoped_lock lock(mutex_);
  if (initialized == 0) {
    throw InvalidState(
        "an area cannot be built before MPI_Init, which it needs even on the "
        "communicator of a session");
  }
  if (finalized != 0 || finalized_)
    throw InvalidState("an area cannot be built after MPI_Finalize");
  if (watching_) return;
  require_own_mpi_family();

  // MPI_Finalize deletes the attributes of MPI_COMM_SELF first, while all of MPI still works.
  const auto on_delete = [](MPI_Comm, int, void*, void*) noexcept {
    or_end_job("the areas could not be freed", [] { instance().finalize(); });
    return MPI_SUCCESS;
  };
  or_end_job(unwatched, [&] {
    int key = MPI_KEYVAL_INVALID;
    TRANSOM_MPI(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
    TRANSOM_MPI(MPI_Comm_set_attr, MPI_COMM_SELF, key, nullptr);
    TRANSOM_MPI(MPI_Comm_free_keyval, &key);
    if (const auto mismatch = launcher_mismatch(); mismatch && is_first_process()) warn(*mismatch);
  });
  watching_ = true;
}

Team Registry::make_team(MPI_Comm comm, std::optional<std::chrono::nanoseconds> timeout) {
  watch_for_finalize();
  CheckedCollectives::WaitState wait_state({Wait::new_area, calls::build_area});
  Comparisons known;
  return Team(comm, timeout, [&] {
    if (const auto older = find_same_ranks(comm, known)) older->check_deadlock(wait_state);
  });
}

std::shared_ptr<AreaImpl> Registry::build(MPI_Comm comm, const WindowAreaOptions& options) {
  Team team = make_team(comm, timeout_in(options));
  const WindowAreaOptions agreed = agree_on_options(team, options);
  const std::uint64_t id = agree_on_id(team);
  free_abandoned(team);

  const AreaImpl::Group group = group_for(team.comm(), id);
  auto application_comm = application_comm_for(team, comm, group.id, id);
  auto owned =
      std::make_shared<AreaImpl>(std::move(team), agreed, id, group, std::move(application_comm));
  {
    const std::scoped_lock lock(mutex_);
    areas_.emplace(id, owned);
  }
  finalize_barrier_.prepare(owned->context("a new area").team, id);

  std::shared_ptr<AreaImpl> area(owned.get(), [owned](AreaImpl* /*same*/) mutable {
    std::exchange(owned, nullptr)->release();
  });
  try {
    add_heap_and_detector(area, agreed);
  } catch (const Error&) {  // thrown on every rank
    close(*area);
    throw;
  }
  return area;
}

void Registry::close(AreaImpl& area) {
  if (!area.open) return;
  const auto* const detector = area.extension<checking::RaceDetector>();
  const auto alive =
      detector != nullptr ? detector->buffers.list_alive() : std::vector<std::string>();
  area.close();
  std::ranges::for_each(alive, warn);
  const std::scoped_lock lock(mutex_);
  areas_.erase(area.id());
}

std::shared_ptr<AreaImpl> Registry::find_same_ranks(MPI_Comm comm, Comparisons& known) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, area] : areas_) {
    if (!known.contains(id)) known.emplace(id, area->compare(comm) != MPI_UNEQUAL);
    if (known.at(id)) return area;
  }
  return nullptr;
}

AreaImpl::Group Registry::group_for(MPI_Comm comm, std::uint64_t area_id) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, area] : areas_) {
    if (area->compare(comm) == MPI_IDENT) return {area->group_id(), members_of};
  }
  return {area_id, members_of};
}

/// Collective. Ranks may differ in what they find, if another thread is closing an area.
std::shared_ptr<const AreaImpl::ApplicationComm> Registry::application_comm_for(
    const Team& team, MPI_Comm comm, std::uint64_t group_id, std::uint64_t area_id) {
  std::unique_lock lock(mutex_);
  std::erase_if(application_comms_, [](const auto& one) { return one.second.expired(); });
  const auto known = application_comms_.find(group_id);
  auto found = known != application_comms_.end() ? known->second.lock() : nullptr;
  lock.unlock();
  const MinMax makers = allreduce_max(team, MinMax(found ? found->made_for : area_id));
  if (found && makers.all_equal()) return found;

  auto made = std::make_shared<AreaImpl::ApplicationComm>(AreaImpl::ApplicationComm{area_id, {}});
  TRANSOM_MPI(MPI_Comm_dup, comm, made->comm.out());
  lock.lock();
  application_comms_[group_id] = made;
  return made;
}

std::vector<std::shared_ptr<AreaImpl>> Registry::members_of(std::uint64_t group_id) {
  const std::scoped_lock lock(instance().mutex_);
  std::vector<std::shared_ptr<AreaImpl>> found;
  for (const auto& [id, area] : instance().areas_) {
    if (area->group_id() == group_id) found.push_back(area);
  }
  return found;
}

/// The areas on the team's ranks that this rank has released. They are out of the registry until
/// the ranks have agreed which to free, so that no other thread finds them.
Registry::Areas Registry::take_abandoned(const Team& team) {
  Areas taken;
  const std::scoped_lock lock(mutex_);
  for (auto next = areas_.begin(); next != areas_.end();) {
    const auto entry = next++;
    if (entry->second.use_count() > 1) continue;
    // Copying the pointer synchronizes with the thread that released the last other copy.
    const auto area = entry->second;
    if (area->compare(team.comm()) != MPI_UNEQUAL) taken.insert(areas_.extract(entry));
  }
  return taken;
}

void Registry::free_abandoned(const Team& team) {
  Areas candidates = take_abandoned(team);
  const auto put_back = [&] {
    const std::scoped_lock lock(mutex_);
    areas_.merge(candidates);
  };
  try {
    // Each rank names its first candidate that all might share, until some rank has none.
    struct Words {
      MinMax id;
      AnyRank has_none;
    };
    for (auto next = candidates.begin();;) {
      const bool has_none = next == candidates.end();
      const Words outcome =
          allreduce_max(team, Words{MinMax(has_none ? 0 : next->first), {has_none, team.rank()}});
      if (outcome.has_none) break;
      if (outcome.id.all_equal()) {
        next->second->context(freeing).team.adopt_thread();
        next->second->close();
        candidates.erase(next);
      }
      next = candidates.lower_bound(outcome.id.most());
    }
  } catch (...) {
    put_back();
    throw;
  }
  put_back();
}

void Registry::stop_threads() {
  progress_hook::remove();
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, area] : areas_) area->stop_threads();
}

void Registry::finalize() {
  trace::flush();
  require_working_mpi();
  stop_threads();
  Areas areas;
  {
    const std::scoped_lock lock(mutex_);
    finalized_ = true;
    areas.swap(areas_);
  }
  std::vector<AreaContext*> waiting;
  for (const auto& [id, area] : areas) {
    area->begin_finalize();
    waiting.push_back(&area->context(freeing));
  }
  // Leave all areas at once, as a rank that is still working may wait in a collective of any.
  while (!waiting.empty()) {
    const AreaContext& first = *waiting.front();
    const auto has_left = [&] {
      first.team.progress();
      std::erase_if(waiting, [](AreaContext* context) { return context->collectives.try_leave(); });
      return waiting.empty() || waiting.front() != &first;
    };
    poll_until(first.team.wait_policy(), has_left,
               [&] { return concat("MPI_Finalize", first.collectives.describe_absence()); });
  }
  for (const auto& [id, area] : areas) area->tear_down("MPI_Finalize");
  finalize_barrier_.run();
}

}  // namespace transom::detail

#ifdef MPICH_NUMVERSION
/// MPICH 4 switches its locks off before it deletes any attribute, and then fails on one that the
/// progress thread held at that moment. This stops the thread first, and hands over to whatever
/// would have been called without it, such as a profiler.
extern "C" [[gnu::weak]] TRANSOM_EXPORT int MPI_Finalize() {
  transom::detail::Registry::instance().stop_threads();
  const auto next = reinterpret_cast<int (*)()>(dlsym(RTLD_NEXT, "MPI_Finalize"));
  return next != nullptr ? next() : PMPI_Finalize();
}
#endif
