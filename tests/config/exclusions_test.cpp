// `exclude_columns` fails closed, from both sources.
#include "events/lines.hpp"
#include "support/postgres.hpp"

namespace rowtide::test {
namespace {

/// The parameter is whether the source is PostgreSQL.
class Exclusions : public EventFileTest, public testing::WithParamInterface<bool> {
 protected:
  [[nodiscard]] std::string source_address() const override {
    return GetParam() ? postgres.url() : app.path().string();
  }

  void SetUp() override {
    execute(
        "CREATE TABLE person(id integer PRIMARY KEY, email text, name text); INSERT INTO person VALUES (1, 'secret', "
        "'a'); "
        "CREATE TABLE account(id integer PRIMARY KEY, email text)");
  }

  void TearDown() override {
    if (std::filesystem::exists(file)) {
      EXPECT_THAT(read_file(file), Not(HasSubstr("secret")));
    }
  }

  void execute(const std::string& sql) {
    if (GetParam()) postgres(sql);
    if (!GetParam()) app(sql);
  }

  Postgres postgres;
};

TEST_P(Exclusions, NameThatNeverMatchedIsAnError) {
  for (const char* yaml : {"tables: {person: {exclude_columns: [emial]}}", "defaults: {exclude_columns: [emial]}"}) {
    configure(yaml);
    EXPECT_TRUE(failed(once(), 2, {"emial", "matches no column"}));
    EXPECT_THAT(run(command({"doctor"})).out, HasSubstr("emial"));
  }
}

TEST_P(Exclusions, DefaultNameMayMatchATableThatIsNotSelected) {
  execute("CREATE TABLE other(id integer PRIMARY KEY)");
  configure("defaults: {exclude_columns: [email]}");
  EXPECT_TRUE(succeeded(once({"--tables", "other"})));
}

TEST_P(Exclusions, DroppedColumnIsNoError) {
  configure("tables: {person: {exclude_columns: [email]}}");
  ASSERT_TRUE(succeeded(once()));
  execute("ALTER TABLE person DROP COLUMN email");
  ASSERT_TRUE(succeeded(once()));
  execute("ALTER TABLE person ADD COLUMN age integer; UPDATE person SET age = 3");
  EXPECT_EQ(outline(added()), "update 1");
}

TEST_P(Exclusions, RenamedColumnStopsTheRunUntilItIsExcludedAgain) {
  configure("defaults: {exclude_columns: [email]}");
  const auto follower = follow();
  execute(
      "UPDATE person SET name = 'b'; ALTER TABLE person RENAME COLUMN email TO contact; UPDATE person SET name = 'c'");
  EXPECT_TRUE(failed(follower->wait(), 2, {"person.email", "person.contact"}));
  EXPECT_TRUE(failed(once(), 2, {"person.email", "person.contact"}));
  configure("defaults: {exclude_columns: [contact]}");
  ASSERT_TRUE(succeeded(once()));
  EXPECT_EQ(events().back()["new_values"]["name"], "c");
}

TEST_P(Exclusions, RenamedColumnWhoseNameIsReusedStopsTheRun) {
  configure("tables: {person: {exclude_columns: [email]}}");
  ASSERT_TRUE(succeeded(once()));
  execute("ALTER TABLE person RENAME COLUMN email TO old_email; ALTER TABLE person ADD COLUMN email text");
  EXPECT_TRUE(failed(once(), 2, {"person.old_email"}));
}

TEST_P(Exclusions, RenamedTableStopsARunningSync) {
  configure("tables: {person: {exclude_columns: [email]}}");
  const auto follower = follow();
  execute("ALTER TABLE person RENAME TO people; UPDATE people SET name = 'b'");
  EXPECT_TRUE(failed(follower->wait(), 2, {"people.email"}));
}

TEST_P(Exclusions, NameBetweenTwoRunsDoesNotLeak) {
  configure("tables: {person: {exclude_columns: [email]}}");
  ASSERT_TRUE(succeeded(once()));
  execute(
      "ALTER TABLE person RENAME COLUMN email TO x; UPDATE person SET name = 'b'; ALTER TABLE person RENAME COLUMN x "
      "TO email");
  EXPECT_EQ(added().back()["new_values"]["name"], "b");
}

INSTANTIATE_TEST_SUITE_P(BothSources, Exclusions, testing::Bool());

}  // namespace
}  // namespace rowtide::test
