// Programs that were built for libtransom_c.so.1 hold these numbers, so none may change. Only a
// `reserved` member may shrink. The layouts are those of systems with 64-bit pointers.
#include <transom/transom.h>

#define PIN(name, holds) typedef char pinned_##name[(holds) ? 1 : -1]
#define VALUE(name, value) PIN(name, (name) == (value))
#define SIZE(type, bytes) PIN(type, sizeof(void*) != 8 || sizeof(type) == (bytes))
#define MEMBER(type, member, offset, bytes)                                         \
  PIN(type##_##member, sizeof(void*) != 8 || (offsetof(type, member) == (offset) && \
                                              sizeof(((type*)0)->member) == (bytes)))

// NOLINTBEGIN(bugprone-sizeof-expression)
SIZE(transom_status, 4);
SIZE(transom_type, 4);
SIZE(transom_op, 4);
SIZE(transom_route, 4);

SIZE(transom_indices, 24);
MEMBER(transom_indices, data, 0, 8);
MEMBER(transom_indices, count, 8, 8);
MEMBER(transom_indices, type, 16, 4);
MEMBER(transom_indices, base, 20, 4);

SIZE(transom_view, 208);
MEMBER(transom_view, buffer, 0, 8);
MEMBER(transom_view, array, 8, 8);
MEMBER(transom_view, data, 16, 8);
MEMBER(transom_view, offset, 24, 8);
MEMBER(transom_view, rank, 32, 4);
MEMBER(transom_view, type, 36, 4);
MEMBER(transom_view, on_device, 40, 4);
MEMBER(transom_view, dimensions, 44, 4);
MEMBER(transom_view, indices, 48, 24);
MEMBER(transom_view, selected_axis, 72, 4);
MEMBER(transom_view, reserved, 76, 4);
MEMBER(transom_view, extents, 80, 64);
MEMBER(transom_view, strides, 144, 64);

SIZE(transom_area_options, 112);
MEMBER(transom_area_options, route, 0, 4);
MEMBER(transom_area_options, progress_thread, 4, 4);
MEMBER(transom_area_options, check, 8, 4);
MEMBER(transom_area_options, huge_pages, 12, 4);
MEMBER(transom_area_options, heap_bytes, 16, 8);
MEMBER(transom_area_options, timeout, 24, 8);
MEMBER(transom_area_options, placement, 32, 4);
MEMBER(transom_area_options, numa_node_count, 36, 4);
MEMBER(transom_area_options, numa_nodes, 40, 8);
MEMBER(transom_area_options, reserved, 48, 64);

SIZE(transom_statistics, 96);
MEMBER(transom_statistics, bytes_in_use, 0, 8);
MEMBER(transom_statistics, peak_bytes, 8, 8);
MEMBER(transom_statistics, bytes_reserved, 16, 8);
MEMBER(transom_statistics, windows, 24, 8);
MEMBER(transom_statistics, staging_bytes, 32, 8);
MEMBER(transom_statistics, heap_bytes, 40, 8);
MEMBER(transom_statistics, heap_free, 48, 8);
MEMBER(transom_statistics, reserved, 56, 40);

SIZE(transom_buffer_options, 56);
MEMBER(transom_buffer_options, name, 0, 8);
MEMBER(transom_buffer_options, alignment, 8, 8);
MEMBER(transom_buffer_options, column_major, 16, 4);
MEMBER(transom_buffer_options, reserved, 20, 36);

SIZE(transom_heap_handle, 32);
MEMBER(transom_heap_handle, words, 0, 32);

SIZE(transom_array_options, 80);
MEMBER(transom_array_options, name, 0, 8);
MEMBER(transom_array_options, ranks, 8, 32);
MEMBER(transom_array_options, column_major, 40, 4);
MEMBER(transom_array_options, reserved, 44, 36);

SIZE(transom_request, 24);
MEMBER(transom_request, words, 0, 24);

SIZE(transom_grid, 176);
MEMBER(transom_grid, dimensions, 0, 4);
MEMBER(transom_grid, ranks, 4, 16);
MEMBER(transom_grid, periodic, 20, 16);
MEMBER(transom_grid, column_major, 36, 4);
MEMBER(transom_grid, faces_only, 40, 4);
MEMBER(transom_grid, has_width_above, 44, 4);
MEMBER(transom_grid, interior, 48, 32);
MEMBER(transom_grid, width, 80, 32);
MEMBER(transom_grid, width_above, 112, 32);
MEMBER(transom_grid, reserved, 144, 32);

SIZE(transom_mesh, 168);
MEMBER(transom_mesh, owned, 0, 24);
MEMBER(transom_mesh, ghosts, 24, 24);
MEMBER(transom_mesh, owned_at, 48, 24);
MEMBER(transom_mesh, ghosts_at, 72, 24);
MEMBER(transom_mesh, first_owned, 96, 8);
MEMBER(transom_mesh, first_ghost, 104, 8);
MEMBER(transom_mesh, first_owned_at, 112, 8);
MEMBER(transom_mesh, first_ghost_at, 120, 8);
MEMBER(transom_mesh, cells, 128, 8);
MEMBER(transom_mesh, reserved, 136, 32);

SIZE(transom_halo_options, 64);
MEMBER(transom_halo_options, cell_bytes, 0, 8);
MEMBER(transom_halo_options, reserved, 8, 56);

SIZE(transom_box, 64);
MEMBER(transom_box, start, 0, 32);
MEMBER(transom_box, extent, 32, 32);

SIZE(transom_device_area_options, 88);
MEMBER(transom_device_area_options, ordering, 0, 4);
MEMBER(transom_device_area_options, cuda_aware_mpi, 4, 4);
MEMBER(transom_device_area_options, staging_bytes, 8, 8);
MEMBER(transom_device_area_options, gate_timeout, 16, 8);
MEMBER(transom_device_area_options, reserved, 24, 64);

VALUE(TRANSOM_SUCCESS, 0);
VALUE(TRANSOM_ERROR_OTHER, 1);
VALUE(TRANSOM_ERROR_INVALID_ARGUMENT, 2);
VALUE(TRANSOM_ERROR_ROUTE_UNAVAILABLE, 3);
VALUE(TRANSOM_ERROR_INVALID_STATE, 4);
VALUE(TRANSOM_ERROR_OUT_OF_MEMORY, 5);
VALUE(TRANSOM_ERROR_PEER, 6);
VALUE(TRANSOM_ERROR_TIMEOUT, 7);
VALUE(TRANSOM_ERROR_CHECK, 8);
VALUE(TRANSOM_ERROR_MPI, 9);
VALUE(TRANSOM_ERROR_CUDA, 10);

VALUE(TRANSOM_BYTE, 1);
VALUE(TRANSOM_BOOL, 2);
VALUE(TRANSOM_INT8, 3);
VALUE(TRANSOM_UINT8, 4);
VALUE(TRANSOM_INT16, 5);
VALUE(TRANSOM_UINT16, 6);
VALUE(TRANSOM_INT32, 7);
VALUE(TRANSOM_UINT32, 8);
VALUE(TRANSOM_INT64, 9);
VALUE(TRANSOM_UINT64, 10);
VALUE(TRANSOM_FLOAT, 11);
VALUE(TRANSOM_DOUBLE, 12);
VALUE(TRANSOM_FLOAT_COMPLEX, 13);
VALUE(TRANSOM_DOUBLE_COMPLEX, 14);

VALUE(TRANSOM_SUM, 0);
VALUE(TRANSOM_MIN, 1);
VALUE(TRANSOM_MAX, 2);
VALUE(TRANSOM_BIT_AND, 3);
VALUE(TRANSOM_BIT_OR, 4);
VALUE(TRANSOM_BIT_XOR, 5);

VALUE(TRANSOM_ROUTE_DEFAULT, 0);
VALUE(TRANSOM_ROUTE_SHARED, 1);
VALUE(TRANSOM_ROUTE_RMA, 2);
VALUE(TRANSOM_ROUTE_MESSAGE, 3);
VALUE(TRANSOM_ROUTE_GASNET, 4);
VALUE(TRANSOM_ROUTE_NCCL, 5);

VALUE(TRANSOM_DEFAULT, 0);
VALUE(TRANSOM_OFF, 1);
VALUE(TRANSOM_ON, 2);

VALUE(TRANSOM_FIRST_TOUCH, 0);
VALUE(TRANSOM_NEAREST, 1);
VALUE(TRANSOM_BIND, 2);
VALUE(TRANSOM_INTERLEAVE, 3);
VALUE(TRANSOM_PREFER, 4);
VALUE(TRANSOM_BEST_BANDWIDTH, 5);
VALUE(TRANSOM_BEST_LATENCY, 6);
VALUE(TRANSOM_BEST_CAPACITY, 7);

VALUE(TRANSOM_ORDERING_DEFAULT, 0);
VALUE(TRANSOM_ORDERING_EVENTS, 1);
VALUE(TRANSOM_ORDERING_GATES, 2);

VALUE(TRANSOM_MAX_DIMENSIONS, 8);
VALUE(TRANSOM_MAX_GRID_DIMENSIONS, 4);
// NOLINTEND(bugprone-sizeof-expression)
