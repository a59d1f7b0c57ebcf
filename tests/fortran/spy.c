// Stands between the binding and the C library, and records where the last put or get was told that
// this rank's memory lies. It works with shared libraries.
#define _GNU_SOURCE
#include <transom/transom.h>

#include <dlfcn.h>

static const void* address;
static int waits;

const void* spied_address(void) { return address; }

int spied_waits(void) { return waits; }

#define CALL_NEXT(name, ...)                \
  __typeof__(name)* next = NULL;            \
  *(void**)&next = dlsym(RTLD_NEXT, #name); \
  return next(__VA_ARGS__)

transom_status transom_put(transom_engine* engine, const transom_view* to, const transom_view* from,
                           const transom_signal* arrived, transom_request* request) {
  address = from->data;
  CALL_NEXT(transom_put, engine, to, from, arrived, request);
}

transom_status transom_get(transom_engine* engine, const transom_view* to, const transom_view* from,
                           transom_request* request) {
  address = to->data;
  CALL_NEXT(transom_get, engine, to, from, request);
}

transom_status transom_halo_exchange(transom_halo* halo, const transom_view* fields, size_t count) {
  address = fields[count - 1].data;
  CALL_NEXT(transom_halo_exchange, halo, fields, count);
}

transom_status transom_request_wait(const transom_request* request) {
  ++waits;
  CALL_NEXT(transom_request_wait, request);
}

transom_status transom_request_wait_source(const transom_request* request) {
  ++waits;
  CALL_NEXT(transom_request_wait_source, request);
}
