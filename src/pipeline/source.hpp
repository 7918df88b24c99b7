// The sending end of a pipeline.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "pipeline/sink.hpp"
#include "pipeline/structure.hpp"

namespace rowtide {

/// How far a source that is followed is ahead of its sink.
struct Standing {
  /// Whatever was committed longer ago than this has been delivered. Zero if everything has.
  std::chrono::milliseconds lag{};
  /// The log that the source keeps for this pipeline, if it is one that does.
  std::optional<std::uint64_t> retained_bytes;
};

/// After any exception a source is destroyed, and a new one starts from the sink's position.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// What the source is, however its address is spelled.
  [[nodiscard]] virtual std::string identity() const = 0;
  /// The selected tables, with the types that their present content needs.
  virtual std::vector<RelationPtr> describe() = 0;
  /// What those tables have besides their rows.
  virtual Structure structure() = 0;
  /// A test for writes after this call, which may miss those that the pipeline with that folder_name() has delivered.
  /// It must not outlive the source, nor be used while the pipeline runs.
  virtual std::function<bool()> watch(const std::string& pipeline) = 0;

  /// `state_folder` is this pipeline's own, and may have been emptied since the last run.
  virtual void start(const std::filesystem::path& state_folder, const Position& position) = 0;
  /// Gives the sink everything that was committed before this call.
  virtual void deliver(Sink& sink) = 0;
  /// Whether there may be more to deliver. Waits for at most `limit`.
  virtual bool wait(std::chrono::milliseconds limit) = 0;
  /// Between deliveries.
  virtual Standing standing() = 0;
  /// The rows in quarantine that it has delivered to sinks of its own.
  virtual std::uint64_t quarantined() { return 0; }
  /// After deliver(): a message for each selected table that it cannot replicate.
  [[nodiscard]] virtual std::vector<std::string> get_table_errors() const { return {}; }
  /// What stays in the source after the run, as a sentence for the user. Empty if nothing does.
  [[nodiscard]] virtual std::string leaves_behind() const { return ""; }
};

}  // namespace rowtide
