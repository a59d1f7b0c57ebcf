#include "support/heap_count.hpp"

#include <cstdint>
#include <cstdlib>
#include <new>

namespace {
thread_local std::size_t allocations = 0;
thread_local std::size_t limit = SIZE_MAX;
}  // namespace

std::size_t transom::test::heap_count() noexcept { return allocations; }

transom::test::HeapLimit::HeapLimit(std::size_t calls) noexcept { limit = allocations + calls; }
transom::test::HeapLimit::~HeapLimit() { limit = SIZE_MAX; }

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return ++allocations > limit ? nullptr : std::malloc(bytes);
}

void* operator new(std::size_t bytes) {
  void* const memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void* operator new[](std::size_t bytes) { return operator new(bytes); }
void* operator new[](std::size_t bytes, const std::nothrow_t& tag) noexcept {
  return operator new(bytes, tag);
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
