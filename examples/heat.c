// Heat diffuses in a periodic box. The cells that need no ghosts are updated while the halo is on
// its way. A product of sines keeps its shape, and decays by a known factor in each step.
#include <transom/transom.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

enum { n = 24, row = n + 2, cells = row * row * row, steps = 50 };  // n cells along each axis
static const double rate = 0.125;
static const double pi = 3.14159265358979323846;

typedef double Plane[row][row];

static bool is_outer(int i) { return i == 1 || i == n; }

// Updates either the cells that have a ghost beside them, or all the others.
static void diffuse(Plane* next, Plane* u, bool outer) {
  for (int i = 1; i <= n; ++i) {
    for (int j = 1; j <= n; ++j) {
      for (int k = 1; k <= n; ++k) {
        if ((is_outer(i) || is_outer(j) || is_outer(k)) != outer) continue;
        const double around = u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k] + u[i][j + 1][k] +
                              u[i][j][k - 1] + u[i][j][k + 1];
        next[i][j][k] = u[i][j][k] + rate * (around - 6 * u[i][j][k]);
      }
    }
  }
}

static void fill_with_waves(Plane* u, const int blocks[3], int rank) {
  double wave[3][row];
  for (int axis = 2; axis >= 0; rank /= blocks[axis--]) {  // the last axis varies fastest
    const int first = rank % blocks[axis] * n;
    for (int i = 1; i <= n; ++i) wave[axis][i] = sin(2 * pi * (first + i) / (blocks[axis] * n));
  }
  for (int i = 1; i <= n; ++i) {
    for (int j = 1; j <= n; ++j) {
      for (int k = 1; k <= n; ++k) u[i][j][k] = wave[0][i] * wave[1][j] * wave[2][k];
    }
  }
}

static bool has_decayed(Plane* u, Plane* initial, const int blocks[3]) {
  double decay = 1;
  for (int axis = 0; axis < 3; ++axis) decay -= 2 * rate * (1 - cos(2 * pi / blocks[axis] / n));
  decay = pow(decay, steps);
  double error = 0;
  for (int i = 1; i <= n; ++i) {
    for (int j = 1; j <= n; ++j) {
      for (int k = 1; k <= n; ++k) error += fabs(u[i][j][k] - initial[i][j][k] * decay);
    }
  }
  return error < 1e-9;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, size, blocks[3] = {0, 0, 0};
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Dims_create(size, 3, blocks);

  const transom_grid grid = {.dimensions = 3,
                             .ranks = {blocks[0], blocks[1], blocks[2]},
                             .interior = {n, n, n},
                             .width = {1, 1, 1},
                             .periodic = {1, 1, 1},
                             .faces_only = 1};
  transom_area* area;
  transom_engine* dma;
  transom_halo* halo;
  transom_or_abort(transom_area_create(MPI_COMM_WORLD, NULL, &area));
  transom_or_abort(transom_engine_create(area, &dma));
  transom_or_abort(transom_halo_create(dma, &grid, 1, NULL, &halo));

  static Plane initial[row], u[2][row];
  fill_with_waves(initial, blocks, rank);
  fill_with_waves(u[0], blocks, rank);
  for (int step = 0; step < steps; ++step) {
    Plane* const now = u[step % 2];
    Plane* const next = u[1 - step % 2];
    transom_view field;
    transom_or_abort(transom_view_of(now, TRANSOM_DOUBLE, cells, &field));
    transom_or_abort(transom_halo_start(halo, &field, 1));
    diffuse(next, now, false);
    transom_or_abort(transom_halo_finish(halo));
    diffuse(next, now, true);
  }

  const bool right = has_decayed(u[steps % 2], initial, blocks);
  printf("heat on rank %d: %s\n", rank, right ? "right" : "WRONG");
  transom_halo_destroy(halo);
  transom_engine_destroy(dma);
  transom_area_destroy(area);
  MPI_Finalize();
  return right ? 0 : 1;
}
