/// \file
/// What the manual's blocks of code take for granted. Nothing here is ever defined.
#pragma once

#include <transom/mpi.hpp>

#ifdef TEST_WITH_CUDA
#include <transom/cuda.hpp>
#endif

#include <cstddef>
#include <vector>

namespace manual {

struct Node {
  double value;
};

extern MPI_Comm comm;
extern int rank, peer, next;
extern std::size_t n, nx, ny, nz, ni, nj, i, j, rows, cols, columns, offset, count, axis, number;
extern double *pointer, *x;
extern std::vector<double> u, values, room;
extern std::vector<int> indices, owned, ghosts;

extern transom::WindowArea area;
extern transom::Engine dma;
extern transom::Signal arrived;
extern transom::LocalEngine local;
extern transom::SharedBuffer<double> field, inbox, sums;
extern transom::SharedBuffer<int> counter, lock;
extern transom::Buffer<double> matrix;
extern transom::Grid<3> grid;
extern transom::Box<2> want, have;
extern transom::Halo halo;
extern transom::Redistribution plan;

void update_interior();

#ifdef TEST_WITH_CUDA
extern cudaStream_t stream;
extern transom::StreamEngine stream_engine;
extern transom::DeviceWindowArea gpu;
extern int blocks, threads;

/// A launch is compiled as two calls.
using Kernel = void (*)(float*);
Kernel produce(int, int, int, cudaStream_t);
Kernel consume(int, int, int, cudaStream_t);
void (*send(int, int, int, cudaStream_t))(transom::DeviceChannel<double>, const double*);
#endif

}  // namespace manual
