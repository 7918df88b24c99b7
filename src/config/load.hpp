#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "catalog/schema.hpp"
#include "config/plan.hpp"

namespace rowtide {

/// What the command line gives. It overrides the file; empty means "not given".
struct Options {
  std::string source;
  std::string target;
  std::string config;
  std::vector<std::string> tables;
  std::string schema;
  std::string instance;
  std::string catalog;
  std::string state_dir;
  std::string name;
  bool adopt = false;
  bool accept_reset = false;
  bool recopy = false;
  EventFormat format = EventFormat::event;
  int replicas = 1;
  std::string slot;
  std::string publication;
  bool no_copy = false;
  bool backfill = false;
  bool follows = false;
};

/// Reads the tables of a source, if it is one that catalogs apply to.
using SchemaReader = std::function<std::optional<Schema>(const std::string& source)>;

/// The file that the options name, or else the default one that exists; empty if there is none.
std::string config_file(const Options& options);

Plan load_plan(const Options& options, const SchemaReader& read_schema);

}  // namespace rowtide
