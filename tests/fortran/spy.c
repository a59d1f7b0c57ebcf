// Stands between the binding and the shared C library, and records what some calls were given.
#define _GNU_SOURCE
#include <transom/transom.h>

#include <dlfcn.h>

static const void* address;
static int waits;

const void* spied_address(void) { return address; }

int spied_waits(void) { return waits; }

#ifdef MPICH_NUMVERSION
static int is_ready_to_finalize = 0;
#else
static int is_ready_to_finalize = 1;
#endif

int spied_is_ready_to_finalize(void) { return is_ready_to_finalize; }

/// This program has no threads to stop.
void transom_prepare_finalize(void) { is_ready_to_finalize = 1; }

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
