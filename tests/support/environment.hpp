#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace transom::test {

// NOLINTBEGIN(concurrency-mt-unsafe): tests change the environment while they have one thread

/// Sets an environment variable for a scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value, 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

inline bool is_set(const char* name) { return std::getenv(name) != nullptr; }

inline unsigned long number_in(const char* name, unsigned long otherwise) {
  const char* given = std::getenv(name);
  return given != nullptr ? std::stoul(given) : otherwise;
}

/// The seed of the random tests.
inline unsigned seed() { return static_cast<unsigned>(number_in("TEST_SEED", 1)); }

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace transom::test
