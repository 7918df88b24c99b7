// What the suite that every sink passes needs of a target.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "change/text.hpp"
#include "events/lines.hpp"

namespace rowtide::test {

/// By `id`, the `body`.
using Rows = std::map<int, std::string>;

class Target {
 public:
  Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  [[nodiscard]] virtual std::string address() const = 0;
  [[nodiscard]] virtual Words flags() const { return {}; }
  /// Is told of every run that has ended.
  virtual void note(const Outcome& /*outcome*/) {}
  /// What a consumer has of the table by now.
  virtual Rows rows(const std::string& schema, const std::string& table) = 0;
  /// Rises with everything that is written.
  virtual std::size_t writes(const std::string& schema, const std::string& table) = 0;
};

/// A target of `--format event`. Its consumer passes over an id that it has seen, which must be of the same change.
class EventTarget : public Target {
 public:
  Rows rows(const std::string& schema, const std::string& table) final;
  std::size_t writes(const std::string& schema, const std::string& table) final { return events(schema, table).size(); }

  virtual Lines events(const std::string& schema, const std::string& table) = 0;
};

/// Reads `id|body` lines.
Rows parse_rows(const std::string& text);

class TableTarget : public Target {
 public:
  [[nodiscard]] std::string address() const override { return database.url(); }
  Rows rows(const std::string& /*schema*/, const std::string& table) final {
    return parse_rows(database("SELECT id, body FROM " + quote_name(table)));
  }
  std::size_t writes(const std::string& /*schema*/, const std::string& table) final {
    return std::stoul(database("SELECT max(xmin::text::bigint) FROM " + quote_name(table)));
  }

 protected:
  Postgres database;
};

struct TargetKind {
  std::string name;
  std::function<std::unique_ptr<Target>()> make;
};

/// The suite. Each sink's directory instantiates it with suite_for().
class EverySink : public PipelineTest, public testing::WithParamInterface<std::tuple<TargetKind, std::string>> {
 protected:
  [[nodiscard]] std::string source_address() const override {
    return postgres_ ? postgres_->url() : app_.path().string();
  }
  [[nodiscard]] std::string target_address() const override { return target->address(); }

  void SetUp() override;
  std::string source(const std::string& sql) { return postgres_ ? (*postgres_)(sql) : app_(sql); }
  [[nodiscard]] std::string schema() const { return postgres_ ? "public" : "main"; }
  [[nodiscard]] std::unique_ptr<Process> start_sync() const;
  testing::AssertionResult delivers();
  Rows source_rows(const std::string& from);

  std::unique_ptr<Target> target = std::get<0>(GetParam()).make();

 private:
  Sqlite app_{directory / "app.db"};
  std::optional<Postgres> postgres_;
};

template <typename... Kinds>
auto suite_for(const Kinds&... kinds) {
  return testing::Combine(testing::Values(kinds...), testing::Values("sqlite", "postgres"));
}

template <typename Made>
TargetKind kind(std::string name) {
  return {std::move(name), [] { return std::make_unique<Made>(); }};
}

inline std::string pair_name(const testing::TestParamInfo<EverySink::ParamType>& pair) {
  return std::get<1>(pair.param) + "_to_" + std::get<0>(pair.param).name;
}

}  // namespace rowtide::test
