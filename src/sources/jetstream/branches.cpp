#include "sources/jetstream/branches.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "feed/subjects.hpp"
#include "nats/stream.hpp"
#include "sources/jetstream/lanes.hpp"

namespace rowtide::jetstream {

void examine(const std::string& url, const Properties& properties, bool must_exist) {
  const nats::Stream stream(url, properties);
  static_cast<void>(must_exist ? stream.existing_state(ErrorKind::failed) : stream.state());
}

std::vector<Branch> find_branches(const Plan& plan,
                                  const std::function<std::string(const Plan&, const std::string&)>& read_memo) {
  const std::string stream = nats::identity_of(plan.source);
  std::vector<Branch> branches;
  for (const auto& [publisher, profile] : profiles_in(read_memo(plan, stream))) {
    Branch branch{publisher, plan_for(plan, feed::Profile::decode(profile)), lane_identity(stream, publisher)};
    for (const std::string& shape : stored_shapes(read_memo(branch.plan, branch.identity))) {
      if (RelationPtr relation = Share(plan, branch.plan, shape).relation())
        branch.relations.push_back(std::move(relation));
    }
    branches.push_back(std::move(branch));
  }
  return branches;
}

void ask_for_images(const Branch& branch, const std::vector<RelationPtr>& relations) {
  std::set<std::string> tables;
  for (const RelationPtr& relation : relations) tables.insert(feed::name_of(*relation));
  const nats::Stream stream(branch.plan.source, branch.plan.source_properties);
  stream.publish(feed::asks_subject(stream.existing_state(ErrorKind::failed).prefix, branch.publisher),
                 nlohmann::json(tables).dump());
}

}  // namespace rowtide::jetstream
