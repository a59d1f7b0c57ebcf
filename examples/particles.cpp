// Particles drift around a ring, of which each rank has one arc. After each step those that have
// left go to their new owner, however many they are, and however far they have come.
#include <transom/mpi.hpp>

#include <algorithm>
#include <cstdio>
#include <vector>

constexpr long ring = 100'000;  // its length
constexpr long count = 3000;
constexpr long steps = 20;

struct Particle {
  long id;
  long position;
  long velocity;
};

Particle after(long id, long step) {
  const long velocity = id * id % 9973;
  return {id, (id + step * velocity) % ring, velocity};
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const transom::WindowArea area(MPI_COMM_WORLD);
  transom::Engine dma(area);
  transom::Mailbox<Particle> mail(dma);
  const auto owner = [ranks = area.size()](const Particle& p) {
    return static_cast<int>(p.position * ranks / ring);
  };

  std::vector<Particle> own;
  for (long id = 0; id < count; ++id) {
    if (owner(after(id, 0)) == area.rank()) own.push_back(after(id, 0));
  }
  for (long step = 0; step < steps; ++step) {
    for (Particle& p : own) p.position = (p.position + p.velocity) % ring;
    std::erase_if(own, [&](const Particle& p) {
      if (owner(p) != area.rank()) mail.push(owner(p), p);
      return owner(p) != area.rank();
    });
    mail.exchange([&](int /*from*/, std::span<const Particle> arrived) {
      own.insert(own.end(), arrived.begin(), arrived.end());
    });
  }

  const long in_place = std::ranges::count_if(own, [&](const Particle& p) {
    return owner(p) == area.rank() && p.position == after(p.id, steps).position;
  });
  const bool right =
      dma.all_reduce(in_place, transom::Op::sum) == count && in_place == std::ssize(own);
  std::printf("%ld particles on rank %d: %s\n", in_place, area.rank(), right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
