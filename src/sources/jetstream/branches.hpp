// What commands that do not run a worker need of it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/plan.hpp"

namespace rowtide::jetstream {

/// Throws unless the stream at `url` can be used, or made.
void examine(const std::string& url, const Properties& properties, bool must_exist);

/// One publisher's part of a worker, as the pipeline that the target takes it for.
struct Branch {
  std::string publisher;
  Plan plan;
  std::string identity;
  std::vector<RelationPtr> relations;
};

/// `read_memo` gives what the target has stored for a plan and a source's identity.
std::vector<Branch> find_branches(const Plan& plan,
                                  const std::function<std::string(const Plan&, const std::string&)>& read_memo);

/// Has the branch's publisher send an image of each table.
void ask_for_images(const Branch& branch, const std::vector<RelationPtr>& relations);

}  // namespace rowtide::jetstream
