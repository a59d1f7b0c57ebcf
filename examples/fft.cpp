// A 3-D Fourier transform on pencils. Each stage transforms the lines that are whole on this rank,
// and a redistribution then makes the next axis whole, and the fastest in memory.
#include <transom/mpi.hpp>

#include <array>
#include <complex>
#include <cstdio>
#include <numbers>
#include <vector>

namespace {

using Complex = std::complex<double>;
constexpr std::size_t n = 16;

Complex wave(std::size_t phase) {
  return std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(phase % n) / n);
}

/// Transforms each `n` adjacent values by the plain sum. A real program calls an FFT library here.
void transform_lines(std::vector<Complex>& lines) {
  for (std::size_t first = 0; first < lines.size(); first += n) {
    std::array<Complex, n> sums{};
    for (std::size_t k = 0; k < n; ++k) {
      for (std::size_t i = 0; i < n; ++i) sums[k] += lines[first + i] * std::conj(wave(k * i));
    }
    std::ranges::copy(sums, &lines[first]);
  }
}

/// This rank's lines along the axis `whole`. The ranks share out the other two axes.
transom::Box<3> pencil(const transom::WindowArea& area, std::size_t whole) {
  std::array<int, 2> ranks{};
  MPI_Dims_create(area.size(), 2, ranks.data());
  const std::array position{area.rank() / ranks[1], area.rank() % ranks[1]};
  transom::Box<3> box{.extent = {n, n, n}};
  for (std::size_t i = 0; i < 2; ++i) {
    const std::size_t axis = i < whole ? i : i + 1;
    const auto cut = [&](int at) { return static_cast<std::size_t>(int{n} * at / ranks[i]); };
    box.start[axis] = cut(position[i]);
    box.extent[axis] = cut(position[i] + 1) - cut(position[i]);
  }
  return box;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  const transom::Engine dma(area);
  const transom::Box<3> x = pencil(area, 0);
  const transom::Box<3> y = pencil(area, 1);
  const transom::Box<3> z = pencil(area, 2);
  transom::Redistribution z_to_y(dma, y, z);
  transom::Redistribution y_to_x(dma, x, y);

  std::vector<Complex> along_z;  // in the order x, y, z: one wave, of frequency (1, 2, 3)
  for (std::size_t i = z.start[0]; i < z.start[0] + z.extent[0]; ++i) {
    for (std::size_t j = z.start[1]; j < z.start[1] + z.extent[1]; ++j) {
      for (std::size_t k = 0; k < n; ++k) along_z.push_back(wave(i + 2 * j + 3 * k));
    }
  }
  std::vector<Complex> along_y(y.size());  // in the order x, z, y
  std::vector<Complex> along_x(x.size());  // in the order y, z, x
  const auto y_cells = transom::view(along_y).shape(y.extent[0], y.extent[2], n).permute({0, 2, 1});
  const auto x_cells = transom::view(along_x).shape(x.extent[1], x.extent[2], n).permute({2, 0, 1});

  transform_lines(along_z);
  z_to_y.run(y_cells, along_z);
  transform_lines(along_y);
  y_to_x.run(x_cells, y_cells);
  transform_lines(along_x);

  bool right = true;
  for (std::size_t cell = 0; cell < along_x.size(); ++cell) {
    const std::array frequency{cell % n, x.start[1] + cell / n / x.extent[2],
                               x.start[2] + cell / n % x.extent[2]};
    const double expected = frequency == std::array<std::size_t, 3>{1, 2, 3} ? n * n * n : 0;
    right = right && std::abs(along_x[cell] - expected) < 1e-9;
  }
  std::printf("transform on rank %d: %s\n", area.rank(), right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
