// Solves -div grad u + u = f on the unit square, with linear triangles and conjugate gradients. The
// matrix is never assembled: a product reads the ghost nodes by an exchange, sums over this rank's
// triangles, and adds the ghosts' shares to their owners by a reduction.
#include <transom/mpi.hpp>

#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

namespace {

using Field = std::vector<double>;

constexpr int n = 17;  // nodes along each side
constexpr double h = 1.0 / (n - 1);

// A square of two triangles belongs to the owner of its first node. Its other nodes may be ghosts.
struct Patch {
  std::vector<int> ghosts;
  std::vector<std::array<std::size_t, 3>> triangles;  // by places in a field, the right angle first
};

Patch triangulate(int first, int end) {
  Patch patch;
  std::map<int, int> ghost_places;
  const auto place = [&](int node) {
    if (node < end) return static_cast<std::size_t>(node - first);
    const auto [ghost, is_new] = ghost_places.emplace(node, end - first + std::ssize(patch.ghosts));
    if (is_new) patch.ghosts.push_back(node);
    return static_cast<std::size_t>(ghost->second);
  };
  for (int node = first; node < end; ++node) {
    if (node % n == n - 1 || node / n == n - 1) continue;
    patch.triangles.push_back({place(node), place(node + 1), place(node + n)});
    patch.triangles.push_back({place(node + n + 1), place(node + 1), place(node + n)});
  }
  return patch;
}

// Returns the u for which multiply(u) is r.
Field solve(Field r, auto multiply, auto dot) {
  Field u(r.size());
  Field p = r;
  double rr = dot(r, r);
  for (int step = 0; rr > 1e-20 && step < 500; ++step) {
    const Field q = multiply(p);
    const double alpha = rr / dot(p, q);
    for (std::size_t i = 0; i < u.size(); ++i) {
      u[i] += alpha * p[i];
      r[i] -= alpha * q[i];
    }
    const double before = std::exchange(rr, dot(r, r));
    for (std::size_t i = 0; i < u.size(); ++i) p[i] = r[i] + rr / before * p[i];
  }
  return u;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  transom::WindowArea area(MPI_COMM_WORLD);
  transom::Engine dma(area);
  const int first = n * n * area.rank() / area.size();
  const int end = n * n * (area.rank() + 1) / area.size();
  const auto owned = static_cast<std::size_t>(end - first);
  const Patch patch = triangulate(first, end);
  transom::Halo halo(
      dma, transom::Mesh{.owned = transom::IndexRange{first, owned}, .ghosts = patch.ghosts});

  const auto multiply = [&](Field& x) {
    Field y(x.size());
    halo.exchange(x);
    for (const auto& nodes : patch.triangles) {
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
  Field exact(owned + patch.ghosts.size());
  for (int node = first; node < end; ++node) {
    const int row = node / n;
    exact[static_cast<std::size_t>(node - first)] =
        1 + std::cos(pi * h * row) * std::cos(pi * h * (node % n));
  }
  Field r(exact.size());
  for (const auto& nodes : patch.triangles) {
    for (const std::size_t node : nodes) r[node] += h * h / 6;
  }
  halo.reduce(transom::Op::sum, r);
  for (std::size_t i = 0; i < owned; ++i) r[i] *= 2 * pi * pi * (exact[i] - 1) + exact[i];

  const Field u = solve(r, multiply, dot);
  double error = 0;
  for (std::size_t i = 0; i < owned; ++i) error += (u[i] - exact[i]) * (u[i] - exact[i]);
  error = h * std::sqrt(dma.all_reduce(error, transom::Op::sum));
  const bool right = error < 8 * h * h;  // the error of such elements
  if (area.rank() == 0) std::printf("error of %.4f: %s\n", error, right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
