#include "mpi/transport/gasnet/conduit.hpp"

#include "core/util/text.hpp"
#include "mpi/runtime/handles.hpp"
#include "mpi/transport/gasnet/am_handler.hpp"
#include "mpi/transport/gasnet/gasnet_ex.hpp"

#include <transom/error.hpp>

#include <array>
#include <bit>
#include <cstdlib>

namespace transom::detail::gasnet::conduit {

gex_TM_t job = GEX_TM_INVALID;

namespace {

using Argument = gex_AM_Arg_t;

constexpr gex_AM_Index_t request_handler = GEX_AM_INDEX_BASE;
constexpr gex_AM_Index_t reply_handler = GEX_AM_INDEX_BASE + 1;

/// GASNet keeps this much of a payload's alignment.
constexpr std::size_t payload_alignment = 8;

std::span<std::byte> segment;
std::atomic<bool> is_started = false;
std::atomic<bool> has_had_am = false;

void check(int code, const char* call) {
  if (code != GASNET_OK) throw Error(concat(call, " failed: ", gasnet_ErrorDesc(code)));
}

std::array<Argument, 2> halves(std::uint64_t word) {
  return std::bit_cast<std::array<Argument, 2>>(word);
}

std::uint64_t whole(Argument first, Argument second) {
  return std::bit_cast<std::uint64_t>(std::array{first, second});
}

Event wrap(gex_Event_t event) { return std::bit_cast<Event>(event); }
gex_Event_t unwrap(Event event) { return std::bit_cast<gex_Event_t>(event); }

void on_request(gex_Token_t token, void* payload, std::size_t bytes, Argument skip, Argument acks_0,
                Argument acks_1) {
  const std::span all(static_cast<const std::byte*>(payload), bytes);
  const auto held = halves(execute_am(all.subspan(static_cast<std::size_t>(skip))));
  has_had_am.store(true, std::memory_order_relaxed);
  gex_AM_ReplyShort4(token, reply_handler, 0, acks_0, acks_1, held[0], held[1]);
}

void on_reply(gex_Token_t /*token*/, Argument acks_0, Argument acks_1, Argument held_0,
              Argument held_1) {
  AckCounter& acks = *to_pointer<AckCounter>(whole(acks_0, acks_1));
  acks.held |= whole(held_0, held_1);
  --acks.due;
}

/// GASNet must leave the process's exit and its signals to MPI and the application. By default it
/// would also try to map most of the node's memory.
void set_defaults() {
  int level = 0;
  TRANSOM_MPI(MPI_Query_thread, &level);
  const std::array<std::array<const char*, 2>, 5> settings{
      {{"GASNET_CATCH_EXIT", "0"},
       {"GASNET_NO_CATCH_SIGNAL", "*"},
       {"GASNET_SPAWN_CONTROL", "mpi"},
       {"GASNET_MAX_SEGSIZE", "1GB/P"},
       // Below the highest level only one thread gets here, whatever GASNet was built for.
       {"GASNET_MPI_THREAD", level == MPI_THREAD_MULTIPLE ? "MULTIPLE" : "SINGLE"}}};
  for (const auto& [name, value] : settings) {
    setenv(name, value, 0);  // NOLINT(concurrency-mt-unsafe): GASNet has no other way
  }
}

void join() {
  set_defaults();
  gex_Client_t client = GEX_CLIENT_INVALID;
  gex_EP_t endpoint = GEX_EP_INVALID;
  check(gex_Client_Init(&client, &endpoint, &job, "Transom", nullptr, nullptr, 0),
        "gex_Client_Init");
  std::array<gex_AM_Entry_t, 2> handlers{
      {{request_handler, reinterpret_cast<gex_AM_Fn_t>(on_request),
        GEX_FLAG_AM_REQUEST | GEX_FLAG_AM_MEDIUM, 3, nullptr, "request"},
       {reply_handler, reinterpret_cast<gex_AM_Fn_t>(on_reply),
        GEX_FLAG_AM_REPLY | GEX_FLAG_AM_SHORT, 4, nullptr, "reply"}}};
  check(gex_EP_RegisterHandlers(endpoint, handlers.data(), handlers.size()),
        "gex_EP_RegisterHandlers");
}

}  // namespace

void start() {
  const MpiCall call;
  if (job == GEX_TM_INVALID) join();
  int ranks = 0;
  TRANSOM_MPI(MPI_Comm_size, MPI_COMM_WORLD, &ranks);
  if (gex_TM_QuerySize(job) != static_cast<gex_Rank_t>(ranks)) {
    throw RouteUnavailable(concat("GASNet's " GASNET_CORE_NAME_STR " conduit sees ",
                                  gex_TM_QuerySize(job), " processes, but MPI ", ranks,
                                  ". Build with a conduit that MPI can start"));
  }
  gex_Segment_t attached = GEX_SEGMENT_INVALID;
  check(gex_Segment_Attach(&attached, job, gasnet_getMaxGlobalSegmentSize()), "gex_Segment_Attach");
  segment = {static_cast<std::byte*>(gex_Segment_QueryAddr(attached)),
             gex_Segment_QuerySize(attached)};
  is_started = true;
}

bool has_started() noexcept { return is_started; }

std::uint32_t own_process() noexcept { return gex_TM_QueryRank(job); }

std::span<std::byte> own_segment() noexcept { return segment; }

std::uintptr_t mapped(const Address& place) {
  const MpiCall call;
  void* there = nullptr;
  void* here = nullptr;
  gex_Event_Wait(gex_EP_QueryBoundSegmentNB(job, place.process, &there, &here, nullptr, 0));
  return here != nullptr ? address_of(here) + (place.address - address_of(there)) : 0;
}

Event put(const Address& to, std::span<const std::byte> from) {
  const MpiCall call;
  gex_Event_t source_free = GEX_EVENT_INVALID;  // a leaf, which `is_source_free` finds again
  return wrap(gex_RMA_PutNB(job, to.process, to_pointer(to.address),
                            const_cast<std::byte*>(from.data()), from.size(), &source_free, 0));
}

Event get(std::span<std::byte> to, const Address& from) {
  const MpiCall call;
  return wrap(gex_RMA_GetNB(job, to.data(), from.process, to_pointer(from.address), to.size(), 0));
}

Event copy_strided(std::uint32_t process, const CopyPlan& plan, Side remote) {
  const MpiCall call;
  // GASNet counts its axes from the innermost.
  const std::size_t levels = plan.axes().size();
  std::array<std::size_t, max_dimensions> counts{};
  std::array<std::array<std::ptrdiff_t, max_dimensions>, 2> strides{};
  for (std::size_t i = 0; i < levels; ++i) {
    const CopyPlan::Axis& axis = plan.axes()[levels - 1 - i];
    counts[i] = axis.extent;
    for (const Side end : {destination, source}) strides[end][i] = axis.step[end].bytes;
  }
  std::byte* const to = to_pointer(plan.start(destination).origin);
  std::byte* const from = to_pointer(plan.start(source).origin);
  if (remote == source) {
    return wrap(gex_VIS_StridedGetNB(job, to, strides[destination].data(), process, from,
                                     strides[source].data(), plan.run(), counts.data(), levels, 0));
  }
  return wrap(gex_VIS_StridedPutNB(job, process, to, strides[destination].data(), from,
                                   strides[source].data(), plan.run(), counts.data(), levels, 0));
}

Event put_scattered(std::uint32_t process, std::span<std::byte* const> to,
                    std::span<std::byte* const> from, std::size_t bytes) {
  const MpiCall call;
  return wrap(gex_VIS_IndexedPutNB(job, process, to.size(),
                                   reinterpret_cast<void* const*>(to.data()), bytes, from.size(),
                                   reinterpret_cast<void* const*>(from.data()), bytes, 0));
}

bool test(Event& event) noexcept {
  if (event != Event::none && gex_Event_Test(unwrap(event)) == GASNET_OK) event = Event::none;
  return event == Event::none;
}

bool is_source_free(Event event) noexcept {
  return gex_Event_Test(gex_Event_QueryLeaf(unwrap(event), GEX_EC_LC)) == GASNET_OK;
}

void send_am(std::uint32_t process, std::span<const std::byte> records, AckCounter& acks) {
  const MpiCall call;
  const std::size_t skip = address_of(records.data()) % payload_alignment;
  const auto where = halves(address_of(&acks));
  ++acks.due;
  gex_AM_RequestMedium3(job, process, request_handler,
                        const_cast<std::byte*>(records.data() - skip), skip + records.size(),
                        GEX_EVENT_NOW, 0, static_cast<Argument>(skip), where[0], where[1]);
}

std::size_t largest_am() noexcept { return gex_AM_LUBRequestMedium() - payload_alignment; }

bool poll() {
  const MpiCall call;
  check(gasnet_AMPoll(), "gasnet_AMPoll");
  return has_had_am.load(std::memory_order_relaxed) && has_had_am.exchange(false);
}

}  // namespace transom::detail::gasnet::conduit
