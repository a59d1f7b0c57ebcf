#include "tool/report/files.hpp"

#include "core/util/scope_exit.hpp"
#include "support/matchers.hpp"
#include "tool/report/outputs.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

namespace transom::report {
namespace {

namespace fs = std::filesystem;

class ResultFiles : public ::testing::Test {
 protected:
  ResultFiles() {
    fs::create_directories(folder / "links");
    std::ofstream(file) << "old";
    fs::create_symlink("../run.json", link);
  }
  ~ResultFiles() override { fs::remove_all(folder); }

  static std::string text_of(const fs::path& path) {
    std::string text;
    std::getline(std::ifstream(path), text);
    return text;
  }

  [[nodiscard]] std::ptrdiff_t entries() const {
    return std::distance(fs::recursive_directory_iterator(folder), {});
  }

  const fs::path folder = ::testing::TempDir() + "results " + std::to_string(getpid());
  const fs::path file = folder / "run.json";
  const fs::path link = folder / "links" / "latest.json";
};

TEST_F(ResultFiles, KeepTheirModeAndTheirLinks) {
  const fs::perms mode = fs::perms::owner_all | fs::perms::group_write;
  fs::permissions(file, mode);
  for (const fs::path& name : {file, link}) {
    write(name.filename(), name);
    EXPECT_EQ(text_of(file), name.filename());
    EXPECT_EQ(fs::status(file).permissions(), mode);
  }
  fs::remove(file);
  write("new", link);
  EXPECT_EQ(text_of(file), "new");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(entries(), 3);
}

TEST_F(ResultFiles, OutlastAWriteThatFails) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const auto usual_handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const fs::path& name : {file, link}) {
    const auto write_too_much = [&] {
      const rlimit small{10, usual.rlim_max};
      setrlimit(RLIMIT_FSIZE, &small);
      const detail::ScopeExit restore([&] { setrlimit(RLIMIT_FSIZE, &usual); });
      write(std::string(100, 'x'), name);
    };
    EXPECT_ERROR(Error, write_too_much(), name.string(), "too large");
    EXPECT_EQ(text_of(file), "old");
    EXPECT_EQ(entries(), 3);
  }
  std::signal(SIGXFSZ, usual_handler);
}

TEST_F(ResultFiles, ThatAreOpenDescriptorsAreAppendedTo) {
  std::FILE* const log = std::fopen(file.c_str(), "a");
  write(" and new", "/dev/fd/" + std::to_string(fileno(log)));
  std::fclose(log);
  EXPECT_EQ(text_of(file), "old and new");
  EXPECT_ERROR(Error, write("x", "/dev/full"), "No space");
  EXPECT_ERROR(Error, (Outputs{"/dev/full", "", folder}.write({}, "x")), "/dev/full",
               folder.string());
}

TEST_F(ResultFiles, AreCheckedWithoutATrace) {
  Outputs{file, folder / "new.csv", "/dev/null"}.check("");
  EXPECT_EQ(entries(), 3);
  EXPECT_ERROR(InvalidArgument, (Outputs{file, link, ""}.check("")), "named twice");
  EXPECT_ERROR(InvalidArgument, (Outputs{"", "", link}.check(file)), "named twice");
  fs::create_symlink("loop", folder / "loop");
  EXPECT_ERROR(InvalidArgument, check_writable(folder / "loop"), "symbolic links");
  fs::create_symlink("absent/run.json", folder / "astray");
  EXPECT_ERROR(InvalidArgument, check_writable(folder / "astray"), "No such file");
}

TEST_F(ResultFiles, ThatArePartialGetNamesThatAreFree) {
  const Outputs outputs{file, folder / "run.csv", "/dev/null"};
  EXPECT_EQ(outputs.with_free_names().json, folder / "run.partial.json");
  EXPECT_EQ(outputs.with_free_names().csv, outputs.csv);
  EXPECT_EQ(outputs.with_free_names().html, "");
  write("", folder / "run.partial.json");
  EXPECT_EQ(outputs.with_free_names().json, folder / "run.partial-2.json");
}

}  // namespace
}  // namespace transom::report
