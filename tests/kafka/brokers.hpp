#pragma once

#include <librdkafka/rdkafka.h>
// It needs the header above.
#include <librdkafka/rdkafka_mock.h>

#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "events/lines.hpp"

namespace rowtide::test {

/// The Kafka that ROWTIDE_TEST_KAFKA names, or else a mock cluster in this process, which outlives a killed rowtide.
class Brokers {
 public:
  static constexpr int count = 3;

  Brokers() {
    if (const char* real = ::secure_getenv("ROWTIDE_TEST_KAFKA")) {
      hosts_ = real;
      return;
    }
    rd_kafka_conf_t* config = rd_kafka_conf_new();
    rd_kafka_conf_set(config, "log_level", "0", nullptr, 0);
    host_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, config, nullptr, 0));
    mock_.reset(rd_kafka_mock_cluster_new(host_.get(), count));
    hosts_ = rd_kafka_mock_cluster_bootstraps(mock_.get());
  }

  /// Null for a real cluster.
  [[nodiscard]] rd_kafka_mock_cluster_t* mock() const { return mock_.get(); }
  [[nodiscard]] const std::string& hosts() const { return hosts_; }
  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  [[nodiscard]] std::string url() const { return "kafka://" + hosts_ + '/' + prefix_; }

  /// The records of `PREFIX.name` as kcat shows them, partition by partition, with `key` and `payload` parsed.
  [[nodiscard]] Lines read(const std::string& name) const {
    const Outcome kcat = run_kcat({"-C", "-e", "-q", "-J", "-X", "fetch.wait.max.ms=10", "-t", prefix_ + '.' + name});
    Lines records = parse_lines(kcat.out);
    for (Json& record : records) {
      for (const char* part : {"key", "payload"}) {
        if (record[part].is_string()) record[part] = Json::parse(record[part].get<std::string>());
      }
    }
    std::ranges::sort(records, {}, [](const Json& record) { return std::pair{record["partition"], record["offset"]}; });
    return records;
  }

  [[nodiscard]] Outcome run_kcat(Words words) const {
    words.insert(words.begin(), {"kcat", "-b", hosts_});
    return Process(words, directory_.path()).wait();
  }

 private:
  TemporaryDirectory directory_;
  std::string prefix_ = "test" + std::to_string(std::random_device{}());
  std::string hosts_;
  std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)> host_{nullptr, &rd_kafka_destroy};
  std::unique_ptr<rd_kafka_mock_cluster_t, decltype(&rd_kafka_mock_cluster_destroy)> mock_{
      nullptr, &rd_kafka_mock_cluster_destroy};
};

}  // namespace rowtide::test
