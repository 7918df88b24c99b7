#pragma once

#include "jetstream/cluster.hpp"
#include "support/mirror.hpp"

namespace rowtide::test {

/// A fixture whose pipeline is a worker, from a stream on one server to `target`.
class WorkerTest : public MirrorTest {
 protected:
  explicit WorkerTest(const std::string& settings = "") : cluster(1, settings) {}
  [[nodiscard]] std::string source_address() const override { return cluster.url(); }

  [[nodiscard]] testing::AssertionResult publishes(const std::string& source, Words flags = {}) const {
    flags.insert(flags.begin(), {"sync", "--once", source, cluster.url()});
    return succeeded(run(flags));
  }

  /// A publisher of `app` and then the worker run once, and leave the copy equal to the source.
  testing::AssertionResult relays(const Words& publisher_flags = {}) {
    const testing::AssertionResult published = publishes(app.path(), publisher_flags);
    return published ? mirrors() : published;
  }

  Cluster cluster;
};

}  // namespace rowtide::test
