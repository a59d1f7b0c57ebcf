// Solves -div grad u + u = f on the unit square, with linear triangles and conjugate gradients. The
// matrix is never assembled: a product reads the ghost nodes by an exchange, sums over this rank's
// triangles, and adds the ghosts' shares to their owners by a reduction.
#include <transom/mpi.hpp>

#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <numeric>
#include <vector>

using Field = std::vector<double>;

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  transom::Engine dma(area);
  const int n = 17;  // nodes along each side
  const double h = 1.0 / (n - 1);
  const int first = n * n * area.rank() / area.size();
  const int end = n * n * (area.rank() + 1) / area.size();
  const auto owned = static_cast<std::size_t>(end - first);

  // A square of two triangles belongs to the owner of its first node. Its other nodes may be
  // ghosts.
  std::vector<int> ghosts;
  std::map<int, std::size_t> ghost_places;
  const auto place = [&](int node) {
    if (node < end) return static_cast<std::size_t>(node - first);
    if (ghost_places.emplace(node, owned + ghosts.size()).second) ghosts.push_back(node);
    return ghost_places[node];
  };
  std::vector<std::array<std::size_t, 3>> triangles;  // the right angle comes first
  for (int node = first; node < end; ++node) {
    if (node % n == n - 1 || node / n == n - 1) continue;
    triangles.push_back({place(node), place(node + 1), place(node + n)});
    triangles.push_back({place(node + n + 1), place(node + 1), place(node + n)});
  }
  transom::Halo halo(dma,
                     transom::Mesh{.owned = transom::IndexRange{first, owned}, .ghosts = ghosts});

  const auto multiply = [&](Field& x) {
    Field y(x.size());
    halo.exchange(x);
    for (const auto& nodes : triangles) {
      for (const std::size_t node : nodes) {
        const double flux = (x[node] - x[nodes[0]]) / 2;
        y[node] += flux + h * h / 6 * x[node];
        y[nodes[0]] -= flux;
      }
    }
    halo.reduce(transom::Op::sum, y);
    return y;
  };
  const auto dot = [&](const Field& a, const Field& b) {
    const double part = std::inner_product(a.data(), a.data() + owned, b.data(), 0.0);
    return dma.all_reduce(part, transom::Op::sum);
  };

  // The exact solution has no flux through the sides. Each node's load is f times its area.
  const double pi = std::acos(-1.0);
  Field exact(owned + ghosts.size());
  for (int node = first; node < end; ++node) {
    const int row = node / n;
    exact[place(node)] = 1 + std::cos(pi * h * row) * std::cos(pi * h * (node % n));
  }
  Field r(exact.size());
  for (const auto& nodes : triangles) {
    for (const std::size_t node : nodes) r[node] += h * h / 6;
  }
  halo.reduce(transom::Op::sum, r);
  for (std::size_t i = 0; i < owned; ++i) r[i] *= 2 * pi * pi * (exact[i] - 1) + exact[i];

  Field u(r.size());
  Field p = r;
  int steps = 0;
  for (double rr = dot(r, r); rr > 1e-20 && steps < 500; ++steps) {
    const Field q = multiply(p);
    const double alpha = rr / dot(p, q);
    for (std::size_t i = 0; i < owned; ++i) {
      u[i] += alpha * p[i];
      r[i] -= alpha * q[i];
    }
    const double before = std::exchange(rr, dot(r, r));
    for (std::size_t i = 0; i < owned; ++i) p[i] = r[i] + rr / before * p[i];
  }

  double error = 0;
  for (std::size_t i = 0; i < owned; ++i) error = std::max(error, std::abs(u[i] - exact[i]));
  error = dma.all_reduce(error, transom::Op::max);
  const bool right = steps < 500 && error < 12 * h * h;  // the error of such elements, at a corner
  if (area.rank() == 0)
    std::printf("error of %.4f after %d steps: %s\n", error, steps, right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
