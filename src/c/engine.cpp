/// \file
/// Engines and requests, apart from the calls that take views.
#include "c/handles.hpp"

#include <bit>

namespace transom::detail::c {
namespace {

Request request_of(const transom_request* request) {
  return std::bit_cast<Request>(given(request, "a request"));
}

template <class Visit>
transom_status on_either(transom_engine* engine, Visit visit) noexcept {
  return guarded([&] { given(engine, "an engine").visit(visit); });
}

}  // namespace
}  // namespace transom::detail::c

using namespace transom::detail::c;
using transom::detail::concat;

const transom::Engine& transom_engine::on_host(const char* call) const {
  if (host) return *host;
  throw transom::InvalidArgument(
      concat(call, " needs a host engine, but was given a stream engine"));
}

transom::Engine& transom_engine::on_host(const char* call) {
  static_cast<void>(std::as_const(*this).on_host(call));
  return *host;
}

DeviceEngine& transom_engine::on_stream(const char* call) const {
  if (stream) return *stream;
  require_cuda();
  throw transom::InvalidArgument(
      concat(call, " needs a stream engine, but was given a host engine"));
}

transom_status transom_engine_create(const transom_area* area, transom_engine** engine) {
  return guarded([&] {
    transom_engine*& made = result(engine);
    const transom::WindowArea& host = given(area, "an area").on_host("an engine");
    made = new transom_engine{.area = area->host, .host = transom::Engine(host)};
  });
}

transom_status transom_stream_engine_create(const transom_area* area, transom_stream stream,
                                            transom_engine** engine) {
  return guarded([&] {
    transom_engine*& made = result(engine);
    require_cuda();
    if (!given(area, "an area").device)
      throw transom::InvalidArgument(
          "a stream engine needs a device area, but was given a host area");
    made = new transom_engine{.area = area->host, .stream = area->device->engine(stream)};
  });
}

void transom_engine_destroy(transom_engine* engine) { delete engine; }

transom_status transom_notify(transom_engine* engine, int rank, const transom_signal* signal) {
  return on_either(engine, [&](auto& dma) { dma.notify(rank, given(signal, "a signal").signal); });
}

transom_status transom_wait(transom_engine* engine, const transom_signal* signal, uint64_t count) {
  return on_either(engine, [&](auto& dma) { dma.wait(given(signal, "a signal").signal, count); });
}

transom_status transom_test(transom_engine* engine, const transom_signal* signal, uint64_t count,
                            int* has_arrived) {
  return on_either(engine, [&](auto& dma) {
    int& answer = result(has_arrived);
    answer = dma.test(given(signal, "a signal").signal, count) ? 1 : 0;
  });
}

transom_status transom_flush(transom_engine* engine) {
  return on_either(engine, [&](auto& dma) {
    dma.flush();
    engine->lists.clear();
  });
}

transom_status transom_flush_rank(transom_engine* engine, int rank) {
  return guarded([&] { given(engine, "an engine").on_host("a flush of one rank").flush(rank); });
}

transom_status transom_fence(transom_engine* engine) {
  return on_either(engine, [&](auto& dma) {
    dma.fence();
    if (engine->host) engine->lists.clear();  // a stream's fence is only enqueued
  });
}

transom_status transom_progress(transom_engine* engine) {
  return on_either(engine, [](auto& dma) { dma.progress(); });
}

transom_status transom_wait_mpi(transom_engine* engine, MPI_Request* request, MPI_Status* status) {
  return guarded([&] {
    const MPI_Status outcome = given(engine, "an engine")
                                   .on_host("a wait for an MPI request")
                                   .wait(given(request, "an MPI request"));
    if (status != nullptr && status != MPI_STATUS_IGNORE) *status = outcome;
  });
}

transom_status transom_synchronize(transom_engine* engine) {
  return guarded([&] { given(engine, "an engine").on_stream("synchronize").synchronize(); });
}

transom_status transom_stream_precede(transom_engine* engine, transom_stream follower) {
  return guarded([&] { given(engine, "an engine").on_stream("precede").precede(follower); });
}

transom_status transom_request_test(const transom_request* request, int* is_complete) {
  return guarded([&] {
    int& answer = result(is_complete);
    answer = request_of(request).test() ? 1 : 0;
  });
}

transom_status transom_request_wait(const transom_request* request) {
  return guarded([&] { request_of(request).wait(); });
}

transom_status transom_request_wait_source(const transom_request* request) {
  return guarded([&] { request_of(request).wait_source(); });
}
