#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "config/broker.hpp"
#include "events/outlet.hpp"
#include "rowtide/error.hpp"
#include "sinks/kafka/topics.hpp"

namespace rowtide::kafka {

/// An idempotent producer. After one failure, every call throws it again.
class Producer {
 public:
  /// Throws unless a broker answers.
  Producer(const BrokerAddress& address, const Properties& properties);
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  ~Producer();

  [[nodiscard]] const std::string& cluster() const { return cluster_; }
  void produce(const events::Record& record);
  /// Whether the table's topic has ever had a record. It must have existed at the first call.
  bool has_records(std::string_view schema, std::string_view table);
  /// Throws if a record has failed.
  void poll();
  /// Returns once the brokers have acknowledged every record.
  void drain();

 private:
  struct Topic {
    std::string table;
    std::unique_ptr<rd_kafka_topic_t, decltype(&rd_kafka_topic_destroy)> handle;
  };

  static void on_delivery(rd_kafka_t* handle, const rd_kafka_message_t* message, void* producer);
  static void on_error(rd_kafka_t* handle, int code, const char* reason, void* producer);

  Topic& topic_of(const events::Record& record);
  void note_failure(rd_kafka_resp_err_t code, const Topic& topic, std::string_view key, std::size_t size);
  /// Waits a moment for acknowledgements. Throws if there has been none for long.
  void await_progress();

  TopicNames names_;
  std::string hosts_;
  std::string cluster_;
  /// What librdkafka last complained of, which explains a silence.
  std::string complaint_;
  bool login_refused_ = false;
  std::optional<Error> failure_;
  /// Of the record that is blamed for a refusal.
  std::size_t refused_size_ = 0;
  std::uint64_t unacknowledged_ = 0;
  bool has_progressed_ = false;
  std::chrono::steady_clock::time_point progressed_at_;
  std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)> handle_{nullptr, &rd_kafka_destroy};
  std::unique_ptr<const rd_kafka_metadata_t, decltype(&rd_kafka_metadata_destroy)> metadata_{
      nullptr, &rd_kafka_metadata_destroy};
  std::map<std::tuple<std::string, std::string>, Topic, std::less<>> topics_;
};

}  // namespace rowtide::kafka
