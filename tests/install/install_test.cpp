// What `cmake --install` leaves, used from outside the checkout.
#include "support/mirror.hpp"

namespace rowtide::test {
namespace {

class Installed : public MirrorTest {
 protected:
  void SetUp() override {
    ASSERT_TRUE(
        succeeded(Process({"cmake", "--install", get_build_directory(), "--component", "program", "--prefix", "usr"},
                          directory.path())
                      .wait()));
  }

  /// What bash offers for the last of `words`.
  [[nodiscard]] std::string completions(const Words& words) const {
    Words shell{"bash", "-c", R"(source usr/share/bash-completion/completions/rowtide
      COMP_WORDS=("$0" "$@") COMP_CWORD=$#; _rowtide "$0"; printf %s "${COMPREPLY[*]}")",
                "usr/bin/rowtide"};
    shell.insert(shell.end(), words.begin(), words.end());
    return Process(shell, directory.path()).wait().out;
  }
};

TEST_F(Installed, TheProgramMirrorsAFile) {
  app("CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO notes VALUES (1, 'hello')");
  ASSERT_TRUE(succeeded(Process(command({"usr/bin/rowtide", "sync", "--once"}), directory.path()).wait()));
  EXPECT_EQ(difference(app, target), "");
}

TEST_F(Installed, BashCompletesCommandsFlagsAndChoices) {
  EXPECT_EQ(completions({"sy"}), "sync");
  EXPECT_EQ(completions({"catalog", "c"}), "capture check");
  EXPECT_EQ(completions({"sync", "app.db", "--on"}), "--once");
  EXPECT_EQ(completions({"sync", "--conf"}), "--config");
  EXPECT_EQ(completions({"init", "--on"}), "");
  EXPECT_EQ(completions({"sync", "--format", "tr"}), "transaction");
  EXPECT_EQ(completions({"sync", ""}), "");
}

}  // namespace
}  // namespace rowtide::test
