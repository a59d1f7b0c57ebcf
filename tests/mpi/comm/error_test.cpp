// One rank's error on its way to the others.
#include "mpi/comm/collectives.hpp"
#include "support/world.hpp"

#include <new>
#include <typeinfo>

namespace transom::test {
namespace {

class Errors : public WithArea {
 protected:
  /// The last rank throws `thrown`, and every rank must get an `Expected`.
  template <class Expected, class Thrown>
  void expect_everywhere(const Thrown& thrown, ErrorCode code, const std::string& text) {
    try {
      detail::all_or_none(team, [&] {
        if (rank == last) throw Thrown(thrown);
      });
      ADD_FAILURE() << "nothing was thrown";
    } catch (const Error& error) {
      EXPECT_EQ(typeid(error), typeid(Expected)) << typeid(error).name();
      EXPECT_EQ(error.code(), code);
      EXPECT_EQ(error.what(), "transom: on rank " + std::to_string(last) + ": " + text);
    }
  }

  template <class Kind>
  void expect_kept(int number) {
    expect_everywhere<Kind>(Kind("the cause"), static_cast<ErrorCode>(number), "the cause");
  }

  const detail::Team team{MPI_COMM_WORLD};
};

TEST_F(Errors, KeepTheirClassAndCodeAcrossRanks) {
  expect_kept<Error>(1);
  expect_kept<InvalidArgument>(2);
  expect_kept<RouteUnavailable>(3);
  expect_kept<InvalidState>(4);
  expect_kept<OutOfMemory>(5);
  expect_kept<PeerError>(6);
  expect_kept<Timeout>(7);
  expect_kept<CheckError>(8);
  expect_kept<MpiError>(9);
  expect_kept<CudaError>(10);
}

TEST_F(Errors, NameOnlyTheirFirstRankWhenTheyCrossTwice) {
  const auto inner = [&] {
    detail::all_or_none(team, [&] {
      if (rank == last) throw InvalidState("the cause");
    });
  };
  EXPECT_ERROR(InvalidState, detail::all_or_none(team, inner),
               "transom: on rank " + std::to_string(last) + ": the cause");
}

TEST_F(Errors, OfOtherLibrariesBecomeTransoms) {
  expect_everywhere<OutOfMemory>(std::bad_alloc(), ErrorCode::out_of_memory,
                                 "the heap is exhausted");
  expect_everywhere<Error>(std::logic_error("the cause"), ErrorCode::other, "the cause");
  expect_everywhere<Error>(42, ErrorCode::other,
                           "an exception that is no std::exception was thrown");
}

}  // namespace
}  // namespace transom::test
