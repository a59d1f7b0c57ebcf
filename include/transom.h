/// \file
/// Transom's C interface, `transom::c`. It is C99, and the library's stable ABI.
///
/// Each call does what the C++ call of the same name does, with the same rules on collectives,
/// completion and threads. It returns a status, and `transom_error_message` explains a failure.
/// Results come back through the last arguments, which a failed call leaves as they were. If one
/// rank gives invalid arguments to a collective of an area, it fails on all ranks.
///
/// Every handle has a `destroy` call. Those are never collective, take null, and may come in any
/// order, also after `MPI_Finalize`.
///
/// Zero a struct, as in `= {0}`, before you set its members. Zero gives each option its default,
/// and later releases will give meanings to the `reserved` words. Options may be null.
#ifndef TRANSOM_TRANSOM_H
#define TRANSOM_TRANSOM_H

#include <transom/mpi_family.h>

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(modernize-use-using)
#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/// \name Errors
/// \{

/// What a call returns. Each failure stands for the C++ class of the same name.
typedef enum transom_status {
  TRANSOM_SUCCESS = 0,
  TRANSOM_ERROR_OTHER,
  TRANSOM_ERROR_INVALID_ARGUMENT,
  TRANSOM_ERROR_ROUTE_UNAVAILABLE,
  TRANSOM_ERROR_INVALID_STATE,
  TRANSOM_ERROR_OUT_OF_MEMORY,
  TRANSOM_ERROR_PEER,
  TRANSOM_ERROR_TIMEOUT,
  TRANSOM_ERROR_CHECK,
  TRANSOM_ERROR_MPI,
  TRANSOM_ERROR_CUDA
} transom_status;

/// The message of this thread's latest failure. It begins with "transom: ", and is valid until the
/// thread's next failure. It is empty before the first.
const char* transom_error_message(void);

/// Does nothing if `status` is a success. Otherwise it prints the message, and aborts all ranks.
void transom_or_abort(transom_status status);

/// The release of the library that is running, as "major.minor.patch".
const char* transom_version(void);

/// Sets a function that every wait calls, on the waiting thread, about 20 times a second. If it
/// returns nonzero, the wait ends as on a timeout. It must not call Transom. Null removes it.
void transom_set_interrupt(int (*is_interrupted)(void));

/// Stops Transom's threads, which MPICH 4 needs before it finalizes. `MPI_Finalize` does this
/// itself, unless its caller was bound to MPI before Transom was loaded, as an interpreter may be.
void transom_prepare_finalize(void);

/// \}
/// \name Elements
/// \{

/// The type of an element: one of the constants below, or a result of `transom_type_create`.
typedef int32_t transom_type;

/// The types of C. Atomics and reductions take those from `TRANSOM_INT32` on.
enum transom_builtin_type {
  TRANSOM_BYTE = 1,
  TRANSOM_BOOL,
  TRANSOM_INT8,
  TRANSOM_UINT8,
  TRANSOM_INT16,
  TRANSOM_UINT16,
  TRANSOM_INT32,
  TRANSOM_UINT32,
  TRANSOM_INT64,
  TRANSOM_UINT64,
  TRANSOM_FLOAT,
  TRANSOM_DOUBLE,
  TRANSOM_FLOAT_COMPLEX,
  TRANSOM_DOUBLE_COMPLEX
};

/// Describes any other type that can be copied as bytes, such as a struct. Ranks compare types by
/// name and size. A type is never freed, and the same arguments give the same type again. A process
/// can have 65,000 types.
transom_status transom_type_create(const char* name, size_t size, size_t alignment,
                                   transom_type* type);

/// The bytes in an element.
transom_status transom_type_size(transom_type type, size_t* size);

/// How accumulates and reductions combine elements.
typedef enum transom_op {
  TRANSOM_SUM = 0,
  TRANSOM_MIN,
  TRANSOM_MAX,
  TRANSOM_BIT_AND,
  TRANSOM_BIT_OR,
  TRANSOM_BIT_XOR
} transom_op;

/// \}
/// \name Handles
/// \{

typedef struct transom_area transom_area;        ///< A WindowArea or a DeviceWindowArea.
typedef struct transom_buffer transom_buffer;    ///< A SharedBuffer, or a buffer of a heap.
typedef struct transom_signal transom_signal;    ///< A Signal.
typedef struct transom_array transom_array;      ///< A DistributedArray.
typedef struct transom_engine transom_engine;    ///< An Engine or a StreamEngine.
typedef struct transom_mailbox transom_mailbox;  ///< A Mailbox.
typedef struct transom_halo transom_halo;        ///< A Halo.
typedef struct transom_redistribution transom_redistribution;  ///< A Redistribution.

/// \}
/// \name Views
/// \{

/// The most axes that a view, a buffer or a distributed array has.
#define TRANSOM_MAX_DIMENSIONS 8

/// The most axes that a grid or a redistribution has.
#define TRANSOM_MAX_GRID_DIMENSIONS 4

/// A list of integers on this rank. It is absent if `type` is 0.
typedef struct transom_indices {
  const void* data;   ///< The first of `count` adjacent integers.
  size_t count;       ///< Their number.
  transom_type type;  ///< One of the integer types of 4 or 8 bytes.
  int32_t base;       ///< The index that means the first entry: 0, or 1 as in Fortran.
} transom_indices;

/// The layout of one side of a transfer. It owns nothing, and a call reads it only until it
/// returns. You may fill or change it by hand, as each call checks it.
///
/// Element `(i, j, ...)` lies `offset + i * strides[0] + j * strides[1] + ...` bytes into a rank's
/// part of `buffer`, into all of `array` as if that lay in one place, or else into your own memory
/// at `data`. Strides may be negative, and in a source 0. In a buffer or an array, the offset and
/// the strides are multiples of the element's size.
typedef struct transom_view {
  const transom_buffer* buffer;  ///< Null unless it is a view of a buffer.
  const transom_array* array;    ///< Null unless it is a view of a distributed array.
  const void* data;              ///< Your own memory. A destination is written through it.
  ptrdiff_t offset;              ///< In bytes.
  int32_t rank;                  ///< Whose part of `buffer` it is.
  transom_type type;             ///< Of its elements.
  int32_t on_device;             ///< Nonzero if `data` is device memory.
  int32_t dimensions;            ///< With 0, it is one element.

  /// If present, only these entries of `selected_axis` count, in this order. With a base of 0 they
  /// are read in place, and must not change until the request is complete.
  transom_indices indices;
  int32_t selected_axis;  ///< The axis that `indices` picks from.
  int32_t reserved;       ///< Must be 0.

  size_t extents[TRANSOM_MAX_DIMENSIONS];     ///< The entries of each axis, before any selection.
  ptrdiff_t strides[TRANSOM_MAX_DIMENSIONS];  ///< In bytes.
} transom_view;

/// A view of `count` adjacent elements of your own host memory.
transom_status transom_view_of(const void* data, transom_type type, size_t count,
                               transom_view* view);

/// Makes a flat or contiguous view a row-major array with these extents.
transom_status transom_view_shape(transom_view* view, int dimensions, const size_t* extents);

/// Keeps `count` entries of an axis: `start`, `start + step` and so on. The step may be negative.
transom_status transom_view_slice(transom_view* view, int axis, size_t start, size_t count,
                                  ptrdiff_t step);

/// Keeps the block of `extent` elements that begins at `start`. Both have an entry for each axis.
transom_status transom_view_box(transom_view* view, const size_t* start, const size_t* extent);

/// Makes axis `order[i]` axis `i`.
transom_status transom_view_permute(transom_view* view, const int* order);

/// Keeps the entries of an axis that `count` indices list, which are integers of `type`.
transom_status transom_view_select(transom_view* view, int axis, const void* indices,
                                   transom_type type, size_t count);

/// \}
/// \name Areas
/// \{

/// How one rank reaches another's memory.
typedef enum transom_route {
  TRANSOM_ROUTE_DEFAULT = 0,  ///< In options: as `TRANSOM_ROUTE` says, or else Transom chooses.
  TRANSOM_ROUTE_SHARED,
  TRANSOM_ROUTE_RMA,
  TRANSOM_ROUTE_MESSAGE,
  TRANSOM_ROUTE_GASNET,
  TRANSOM_ROUTE_NCCL
} transom_route;

/// An option that is left to its environment variable by default.
typedef enum transom_switch { TRANSOM_DEFAULT = 0, TRANSOM_OFF, TRANSOM_ON } transom_switch;

/// On which NUMA nodes an area puts its pages; see Placement.
typedef enum transom_placement {
  TRANSOM_FIRST_TOUCH = 0,
  TRANSOM_NEAREST,
  TRANSOM_BIND,
  TRANSOM_INTERLEAVE,
  TRANSOM_PREFER,
  TRANSOM_BEST_BANDWIDTH,
  TRANSOM_BEST_LATENCY,
  TRANSOM_BEST_CAPACITY
} transom_placement;

/// The options of an area; see WindowAreaOptions.
typedef struct transom_area_options {
  int32_t route;            ///< A transom_route.
  int32_t progress_thread;  ///< A transom_switch.
  int32_t check;            ///< A transom_switch, for the checked mode.
  int32_t huge_pages;       ///< Nonzero asks for transparent huge pages.
  size_t heap_bytes;        ///< What this rank reserves for `transom_heap_allocate`.
  double timeout;           ///< In seconds. 0 leaves it to `TRANSOM_TIMEOUT`; `INFINITY` is none.
  int32_t placement;        ///< A transom_placement.
  int32_t numa_node_count;  ///< The length of `numa_nodes`.
  const unsigned* numa_nodes;  ///< The nodes to bind to, to interleave on, or the one to prefer.
  uint64_t reserved[8];        ///< Must be 0.
} transom_area_options;

/// What one rank holds of an area.
typedef struct transom_statistics {
  size_t bytes_in_use;    ///< The size of the buffers and signals not yet freed.
  size_t peak_bytes;      ///< The peak of `bytes_in_use`.
  size_t bytes_reserved;  ///< The memory that the area holds, in use or not.
  size_t windows;         ///< The number of MPI windows, or of a device area's blocks.
  size_t staging_bytes;   ///< A device area's memory for copies that are staged through MPI.
  size_t heap_bytes;      ///< The size of this rank's heap.
  size_t heap_free;       ///< The bytes of it that are not in use.
  uint64_t reserved[5];   ///< Set to 0.
} transom_statistics;

/// Collective over `comm`.
transom_status transom_area_create(MPI_Comm comm, const transom_area_options* options,
                                   transom_area** area);

/// The same, given the integer that stands for a communicator in Fortran.
transom_status transom_area_create_fortran(MPI_Fint comm, const transom_area_options* options,
                                           transom_area** area);

/// The area lives on as long as any of its objects.
void transom_area_destroy(transom_area* area);

/// This process's rank in the communicator.
transom_status transom_area_rank(const transom_area* area, int* rank);

/// The number of ranks.
transom_status transom_area_size(const transom_area* area, int* size);

/// A communicator of the area's ranks, for your own MPI calls. Do not free it.
transom_status transom_area_comm(const transom_area* area, MPI_Comm* comm);

/// The ranks on this node, ascending. The list is valid until the area is closed.
transom_status transom_area_node_ranks(const transom_area* area, const int** ranks, int* count);

/// How copies reach the allocated buffers of `rank`. A device area gives `TRANSOM_ROUTE_SHARED` if
/// they are direct, and `TRANSOM_ROUTE_MESSAGE` if they are staged.
transom_status transom_area_route(const transom_area* area, int rank, transom_route* route);

/// This rank's figures.
transom_status transom_area_statistics(const transom_area* area, transom_statistics* statistics);

/// Frees the windows in which no rank has a buffer. Collective.
transom_status transom_area_trim(transom_area* area);

/// Completes all requests and frees every window now. Collective, and optional. This rank's part
/// of each buffer stays valid until the buffer is destroyed.
transom_status transom_area_close(transom_area* area);

/// Takes the place of a collective that this rank cannot make, such as one whose arguments a
/// binding has refused. The ranks that make it fail with `TRANSOM_ERROR_PEER`, and do not wait.
transom_status transom_area_withdraw(transom_area* area);

/// \}
/// \name Buffers and signals
/// \{

/// The options of a buffer.
typedef struct transom_buffer_options {
  const char* name;      ///< For error messages. It is copied.
  size_t alignment;      ///< A power of two. A buffer is always aligned to 64 bytes.
  int32_t column_major;  ///< Nonzero if the first axis varies fastest, as in Fortran.
  int32_t reserved[9];   ///< Must be 0.
} transom_buffer_options;

/// Allocates a zeroed array on this rank. Other ranks may ask for other extents, but all give the
/// same number of axes and the same `column_major`. Collective.
transom_status transom_allocate(transom_area* area, transom_type type, int dimensions,
                                const size_t* extents, const transom_buffer_options* options,
                                transom_buffer** buffer);

/// Makes your own contiguous host array a buffer. The array must outlive the buffer. Collective.
transom_status transom_expose(transom_area* area, void* data, transom_type type, int dimensions,
                              const size_t* extents, const transom_buffer_options* options,
                              transom_buffer** buffer);

/// Frees a buffer on this rank. Views of it must not be used after that.
void transom_buffer_destroy(transom_buffer* buffer);

/// A view of the part of any rank, with the extents that that rank gave. Does not communicate.
transom_status transom_buffer_on(const transom_buffer* buffer, int rank, transom_view* view);

/// The address of this rank's part, which for a device area is in device memory.
transom_status transom_buffer_data(const transom_buffer* buffer, void** data);

/// The address of the part of a rank on this node, for loads and stores; see `SharedBuffer::span`.
transom_status transom_buffer_span(const transom_buffer* buffer, int rank, void** data);

/// The window that holds a buffer, and where the part of `rank` begins in it, for plain MPI calls.
transom_status transom_buffer_window(const transom_buffer* buffer, int rank, MPI_Win* window,
                                     MPI_Aint* displacement);

/// Names a heap's buffer to any rank of its area. It is plain data, and zeroed it is null.
typedef struct transom_heap_handle {
  uint64_t words[4];  ///< Private.
} transom_heap_handle;

/// Allocates `count` zeroed elements from this rank's heap. Not collective. The buffer has a part
/// on this rank only, and must outlive other ranks' requests on it. `handle` may be null.
transom_status transom_heap_allocate(transom_area* area, transom_type type, size_t count,
                                     const transom_buffer_options* options,
                                     transom_heap_handle* handle, transom_buffer** buffer);

/// A buffer that stands for the one that `handle` names, and the rank that has its one part.
/// `type` must be the buffer's. Destroying it frees nothing on that rank. Does not communicate.
transom_status transom_heap_open(transom_area* area, const transom_heap_handle* handle,
                                 transom_type type, int* rank, transom_buffer** buffer);

/// Allocates `count` signals, and stores a handle for each in `signals`. Collective.
transom_status transom_signals_create(transom_area* area, size_t count, transom_signal** signals);

/// Frees one signal on this rank.
void transom_signal_destroy(transom_signal* signal);

/// \}
/// \name Distributed arrays
/// \{

/// The options of a distributed array.
typedef struct transom_array_options {
  const char* name;                       ///< For error messages. It is copied.
  int32_t ranks[TRANSOM_MAX_DIMENSIONS];  ///< The blocks along each axis. Transom chooses for a 0.
  int32_t column_major;  ///< Nonzero if the first axis varies fastest, in cells and in ranks.
  int32_t reserved[9];   ///< Must be 0.
} transom_array_options;

/// Allocates one zeroed array over all ranks of a host area. Collective.
transom_status transom_array_create(transom_area* area, transom_type type, int dimensions,
                                    const size_t* extents, const transom_array_options* options,
                                    transom_array** array);

/// Frees an array on this rank. Views of it must not be used after that.
void transom_array_destroy(transom_array* array);

/// A view of the whole array, for the far side of a copy, an accumulate or an atomic. Boxes of it,
/// and selections of it once it is flat, are the quickest. A request on it cannot have a signal.
transom_status transom_array_view(const transom_array* array, transom_view* view);

/// A view of this rank's block, and its address. Either result may be null.
transom_status transom_array_local(const transom_array* array, transom_view* view, void** data);

/// The number of blocks along each axis.
transom_status transom_array_ranks(const transom_array* array, int* ranks);

/// The cells that `rank` has. Both results have an entry for each axis.
transom_status transom_array_block(const transom_array* array, int rank, size_t* start,
                                   size_t* extent);

/// The rank that has a cell.
transom_status transom_array_owner(const transom_array* array, const size_t* position, int* rank);

/// \}
/// \name Engines
/// \{

/// One put, get or accumulate. It is plain data that needs no freeing. All its words are 0 if it
/// was complete when its call returned, and the call then no longer uses your memory.
typedef struct transom_request {
  uint64_t words[3];  ///< Private.
} transom_request;

/// An engine for a host area. Not collective.
transom_status transom_engine_create(const transom_area* area, transom_engine** engine);

/// Waits until no request of the engine touches this rank's memory.
void transom_engine_destroy(transom_engine* engine);

/// Copies `from`, which is on this rank, into `to`, which is on any rank. Then it adds 1 to
/// `arrived` on that rank. Here and below, `arrived` and `request` may be null.
transom_status transom_put(transom_engine* engine, const transom_view* to, const transom_view* from,
                           const transom_signal* arrived, transom_request* request);

/// Puts one element of the type of `to`. The request keeps a copy of it.
transom_status transom_put_value(transom_engine* engine, const transom_view* to, const void* value,
                                 const transom_signal* arrived, transom_request* request);

/// Copies `from`, which is on any rank, into `to`, which is on this rank.
transom_status transom_get(transom_engine* engine, const transom_view* to, const transom_view* from,
                           transom_request* request);

/// A put that needs no views. It copies `count` adjacent elements of host memory into the part of
/// `rank`, from its element `index` on. They have the buffer's type.
transom_status transom_put_flat(transom_engine* engine, const transom_buffer* buffer, int rank,
                                size_t index, const void* from, size_t count,
                                const transom_signal* arrived, transom_request* request);

/// The same for a get.
transom_status transom_get_flat(transom_engine* engine, void* to, const transom_buffer* buffer,
                                int rank, size_t index, size_t count, transom_request* request);

/// Combines `from`, which is on this rank, into `to`, atomically for each element.
transom_status transom_accumulate(transom_engine* engine, const transom_view* to,
                                  const transom_view* from, transom_op op,
                                  const transom_signal* arrived, transom_request* request);

/// Combines one element of the type of `to`. The request keeps a copy of it. Host only.
transom_status transom_accumulate_value(transom_engine* engine, const transom_view* to,
                                        const void* value, transom_op op,
                                        const transom_signal* arrived, transom_request* request);

/// Atomically adds to the one element of `target`, an integer of 4 or 8 bytes, and gives what it
/// held. `value` and `held` point to that type. Blocks. Host only.
transom_status transom_fetch_add(transom_engine* engine, const transom_view* target,
                                 const void* value, void* held);

/// The same, but it stores `desired` if the element holds `expected`.
transom_status transom_compare_exchange(transom_engine* engine, const transom_view* target,
                                        const void* expected, const void* desired, void* held);

/// Combines each element of `values` over all ranks, in place. Collective. Host only.
transom_status transom_all_reduce(transom_engine* engine, const transom_view* values,
                                  transom_op op);

/// Adds 1 to `signal` on `rank`, after all this engine's earlier requests to that rank.
transom_status transom_notify(transom_engine* engine, int rank, const transom_signal* signal);

/// Returns once this rank's counter is at least `count`.
transom_status transom_wait(transom_engine* engine, const transom_signal* signal, uint64_t count);

/// Whether `transom_wait` would return at once. Makes progress.
transom_status transom_test(transom_engine* engine, const transom_signal* signal, uint64_t count,
                            int* has_arrived);

/// Returns once all this engine's requests are complete.
transom_status transom_flush(transom_engine* engine);

/// Returns once all this engine's requests to `rank` are complete. Host only.
transom_status transom_flush_rank(transom_engine* engine, int rank);

/// Completes the earlier requests of all ranks. Collective.
transom_status transom_fence(transom_engine* engine);

/// Sends this engine's batched requests, and processes other ranks' requests once.
transom_status transom_progress(transom_engine* engine);

/// An `MPI_Wait` that first sends this engine's batched requests. `status` may be null or
/// `MPI_STATUS_IGNORE`. Host only.
transom_status transom_wait_mpi(transom_engine* engine, MPI_Request* request, MPI_Status* status);

/// Whether a request is complete. Makes progress on it.
transom_status transom_request_test(const transom_request* request, int* is_complete);

/// Returns once a request is complete.
transom_status transom_request_wait(const transom_request* request);

/// Returns once a put's source may be overwritten.
transom_status transom_request_wait_source(const transom_request* request);

/// \}
/// \name Mailboxes
/// \{

/// Handles `count` items from one rank, which last until it returns. It may push. If it returns
/// nonzero, the exchange fails: with `TRANSOM_ERROR_OTHER` here, and `TRANSOM_ERROR_PEER`
/// elsewhere.
typedef int (*transom_mail_handler)(void* context, int from, const void* items, size_t count);

/// A mailbox for items of one type, on a host engine's area. Collective.
transom_status transom_mailbox_create(const transom_engine* engine, transom_type type,
                                      transom_mailbox** mailbox);

/// Drops the items that no exchange has handled.
void transom_mailbox_destroy(transom_mailbox* mailbox);

/// Copies `count` adjacent items, for `rank` to handle in an exchange.
transom_status transom_mailbox_push(transom_mailbox* mailbox, int rank, const void* items,
                                    size_t count);

/// The same for the elements of a view on this rank, in row-major order.
transom_status transom_mailbox_push_view(transom_mailbox* mailbox, int rank,
                                         const transom_view* items);

/// Calls `handler` until every item on every rank has been handled. Collective.
transom_status transom_mailbox_exchange(transom_mailbox* mailbox, transom_mail_handler handler,
                                        void* context);

/// \}
/// \name Halos and redistributions
/// \{

/// An array that is split into one block for each rank; see Grid.
typedef struct transom_grid {
  int32_t dimensions;                               ///< From 1 to 4.
  int32_t ranks[TRANSOM_MAX_GRID_DIMENSIONS];       ///< The blocks along each axis.
  int32_t periodic[TRANSOM_MAX_GRID_DIMENSIONS];    ///< Nonzero if the axis wraps around.
  int32_t column_major;                             ///< Nonzero if a flat field is as in Fortran.
  int32_t faces_only;                               ///< Nonzero skips edges and corners.
  int32_t has_width_above;                          ///< Nonzero if `width_above` is given.
  size_t interior[TRANSOM_MAX_GRID_DIMENSIONS];     ///< The cells that this rank owns.
  size_t width[TRANSOM_MAX_GRID_DIMENSIONS];        ///< The ghost layers on each side.
  size_t width_above[TRANSOM_MAX_GRID_DIMENSIONS];  ///< Those on the upper side, if they differ.
  uint64_t reserved[4];                             ///< Must be 0.
} transom_grid;

/// This rank's part of an unstructured mesh; see Mesh. Only `transom_halo_create_mesh` reads the
/// lists. An absent list with a count stands for that many consecutive integers, from its `first`.
/// The base of `owned` and `ghosts` does not matter.
typedef struct transom_mesh {
  transom_indices owned;      ///< The global indices of the cells that this rank owns.
  transom_indices ghosts;     ///< Those of its ghosts.
  transom_indices owned_at;   ///< If given, the place in a field of each owned cell.
  transom_indices ghosts_at;  ///< The same for the ghosts.
  int64_t first_owned;        ///< The first of `owned`, if that is absent.
  int64_t first_ghost;        ///< The first of `ghosts`, if that is absent.
  int64_t first_owned_at;     ///< The first of `owned_at`, if that is absent.
  int64_t first_ghost_at;     ///< The first of `ghosts_at`, if that is absent.
  size_t cells;               ///< If not 0, the number of cells in a field.
  uint64_t reserved[4];       ///< Must be 0.
} transom_mesh;

/// The options of a halo.
typedef struct transom_halo_options {
  size_t cell_bytes;     ///< If not 0, buffers for cells of this size are reserved at once.
  uint64_t reserved[7];  ///< Must be 0.
} transom_halo_options;

/// A rectangular part of an array.
typedef struct transom_box {
  size_t start[TRANSOM_MAX_GRID_DIMENSIONS];   ///< The position of its first cell.
  size_t extent[TRANSOM_MAX_GRID_DIMENSIONS];  ///< The number of its cells along each axis.
} transom_box;

/// Plans exchanges on one grid, or on `count` staggered grids with a field for each. Collective.
transom_status transom_halo_create(const transom_engine* engine, const transom_grid* grids,
                                   size_t count, const transom_halo_options* options,
                                   transom_halo** halo);

/// Plans exchanges on a mesh. Collective.
transom_status transom_halo_create_mesh(const transom_engine* engine, const transom_mesh* mesh,
                                        const transom_halo_options* options, transom_halo** halo);

/// A neighbour that goes on to another exchange then fails with `TRANSOM_ERROR_PEER`.
void transom_halo_destroy(transom_halo* halo);

/// Fills the ghosts of `count` fields: `transom_halo_start`, and then `transom_halo_finish`.
transom_status transom_halo_exchange(transom_halo* halo, const transom_view* fields, size_t count);

/// Starts sending the fields' outer cells.
transom_status transom_halo_start(transom_halo* halo, const transom_view* fields, size_t count);

/// Combines ghosts into their owners: `transom_halo_start_reduce`, and then `transom_halo_finish`.
transom_status transom_halo_reduce(transom_halo* halo, transom_op op, const transom_view* fields,
                                   size_t count);

/// Starts sending the fields' ghosts.
transom_status transom_halo_start_reduce(transom_halo* halo, transom_op op,
                                         const transom_view* fields, size_t count);

/// Completes the exchange or the reduction that was started.
transom_status transom_halo_finish(transom_halo* halo);

/// The other ranks that this one exchanges with, ascending. The list lasts as long as the halo.
transom_status transom_halo_neighbours(const transom_halo* halo, const int** ranks, int* count);

/// Plans moving an array with 1 to 4 axes from the box that each rank has to the one that it wants.
/// Collective.
transom_status transom_redistribution_create(const transom_engine* engine, int dimensions,
                                             const transom_box* want, const transom_box* have,
                                             transom_redistribution** plan);

/// A neighbour that goes on to another run then fails with `TRANSOM_ERROR_PEER`.
void transom_redistribution_destroy(transom_redistribution* plan);

/// `transom_redistribution_start`, and then `transom_redistribution_finish`.
transom_status transom_redistribution_run(transom_redistribution* plan, const transom_view* to,
                                          const transom_view* from);

/// Starts to fill `to`, which holds the box that this rank wants, from all ranks' `from`.
transom_status transom_redistribution_start(transom_redistribution* plan, const transom_view* to,
                                            const transom_view* from);

/// Completes `to`.
transom_status transom_redistribution_finish(transom_redistribution* plan);

/// \}
/// \name Devices
/// A device area and a stream engine take the calls above, apart from those that are for the host
/// only. If the library was built without CUDA, the calls here fail with `TRANSOM_ERROR_CUDA`.
/// \{

struct CUstream_st;

/// A `cudaStream_t`. Null is the legacy default stream.
typedef struct CUstream_st* transom_stream;

/// How a copy that is staged through MPI is ordered with its stream; see Ordering.
typedef enum transom_ordering {
  TRANSOM_ORDERING_DEFAULT = 0,
  TRANSOM_ORDERING_EVENTS,
  TRANSOM_ORDERING_GATES
} transom_ordering;

/// The options of a device area; see DeviceWindowAreaOptions.
typedef struct transom_device_area_options {
  int32_t ordering;        ///< A transom_ordering.
  int32_t cuda_aware_mpi;  ///< Nonzero passes device pointers to MPI.
  size_t staging_bytes;    ///< The largest size of a staging ring. 0 means 4 MiB.
  double gate_timeout;     ///< In seconds. 0 means none.
  uint64_t reserved[8];    ///< Must be 0.
} transom_device_area_options;

/// Whether the library was built with CUDA.
int transom_has_cuda(void);

/// Makes the GPU nearest to this rank the current device. Collective over the area.
transom_status transom_use_nearest_device(const transom_area* area, int* device);

/// A device area on the ranks of a host area, on each rank's current device. Collective.
transom_status transom_device_area_create(const transom_area* host,
                                          const transom_device_area_options* options,
                                          transom_area** area);

/// CUDA's number for the GPU of a device area.
transom_status transom_area_device(const transom_area* area, int* device);

/// An engine that enqueues its requests in `stream`, which must outlive the engine's last call.
transom_status transom_stream_engine_create(const transom_area* area, transom_stream stream,
                                            transom_engine** engine);

/// Copies `from` into `to`, which are both on this rank, in a stream engine's stream.
transom_status transom_copy(transom_engine* engine, const transom_view* to,
                            const transom_view* from, transom_request* request);

/// Processes other ranks' requests until a stream engine's stream is idle.
transom_status transom_synchronize(transom_engine* engine);

/// A request that is complete once a stream engine's stream has done all the work that is in it
/// now.
transom_status transom_stream_record(transom_engine* engine, transom_request* request);

/// Makes the later work of `follower` wait for all that is in a stream engine's stream now.
transom_status transom_stream_precede(transom_engine* engine, transom_stream follower);

/// \}

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)

#endif
