#include <malloc.h>

#include <CLI/CLI.hpp>
#include <functional>

#include "change/bytes.hpp"
#include "cli/commands.hpp"
#include "observe/log.hpp"

namespace rowtide::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "rowtide " ROWTIDE_VERSION);
    app_.require_subcommand(1);

    CLI::App& backfill = pipeline_command("backfill", "Copy what is there, resumably, then exit", [this] {
      arguments_.options.backfill = true;
      return sync(arguments_);
    });
    backfill.add_flag("--migrate")->description("Has no effect: tables are always created as needed");

    CLI::App& follow = pipeline_command("sync", "Copy what is missing, then follow until SIGINT or SIGTERM", [this] {
      arguments_.options.follows = !once_;
      return sync(arguments_);
    });
    follow.add_flag("--once", once_, "Deliver all that was committed before the start, then exit");
    follow.add_option("--metrics", arguments_.metrics_address, "Serve /metrics, /healthz and /readyz")
        ->type_name("HOST:PORT");

    CLI::App& ddl =
        pipeline_command("migrate", "Print and apply the target's DDL", [this] { return migrate(arguments_); });
    ddl.add_flag("--dry-run", arguments_.dry_run, "Only print it");
    ddl.add_flag("--indexes", arguments_.indexes, "Also build the source's indexes that are not unique");
    CLI::App& cutover_command =
        pipeline_command("cutover", "Make the copy ready for the application, and end the pipeline",
                         [this] { return cutover(arguments_); });
    cutover_command.add_flag("--dry-run", arguments_.dry_run, "Only print the plan");
    cutover_command.add_flag("--allow-incomplete", arguments_.allow_incomplete,
                             "Commit even if the target rejects some statements");
    pipeline_command("doctor", "Check the catalog, the configuration and the target", [this] {
      return doctor(arguments_);
    }).add_option("--db", arguments_.options.source, "The same as SOURCE");
    pipeline_command("detach", "Remove the slot and the publication from a PostgreSQL source",
                     [this] { return detach(arguments_); });
    pipeline_command("verify", "Compare the source with the rows in the target", [this] {
      return verify(arguments_);
    }).add_flag("--repair", arguments_.repair, "Put right the rows that differ");
    pipeline_command("init", "Print a commented configuration", [this] { return init(arguments_); });
    add_monitoring_commands();
    add_catalog_commands();
  }

  Exit run(int count, const char* const* words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return Exit::done;
    } catch (const CLI::ParseError& error) {
      const bool no_command = app_.get_subcommands().empty();
      log::write(log::Level::error, fmt::format("{}. See `rowtide {}--help`",
                                                no_command ? "expected a command, such as sync" : error.what(),
                                                no_command ? "" : app_.get_subcommands().front()->get_name() + ' '));
      return Exit::bad_usage;
    }
    log::set_verbose(verbose_);
    return chosen_();
  }

 private:
  CLI::App& command(CLI::App& parent, const std::string& name, const std::string& description,
                    const std::function<Exit()>& action) {
    CLI::App& added = *parent.add_subcommand(name, description);
    added.callback([this, action] { chosen_ = action; });
    added.add_flag("-v,--verbose", verbose_, "Log every pass");
    added
        .add_option_function<std::string>(
            "--log-format",
            [](const std::string& format) {
              log::set_format(format == "json" ? log::Format::json : log::Format::plain);
            },
            "Default: plain")
        ->check(CLI::IsMember({"plain", "json"}))
        // So that a mistake elsewhere on the command line is reported in that format.
        ->trigger_on_parse();
    return added;
  }

  CLI::App& pipeline_command(const std::string& name, const std::string& description,
                             const std::function<Exit()>& action) {
    return with_pipeline_options(command(app_, name, description, action));
  }

  CLI::App& with_pipeline_options(CLI::App& added) {
    Options& options = arguments_.options;
    added.add_option("SOURCE", options.source, "A SQLite file, a PostgreSQL URL, or nats://HOST:PORT/STREAM");
    added.add_option("TARGET", options.target,
                     "A PostgreSQL URL, nats://HOST:PORT/STREAM, kafka://HOST:PORT/PREFIX, a .jsonl file, or - for "
                     "JSON lines on stdout (the default)");
    added.add_option("-c,--config", options.config, "Default, with no SOURCE: rowtide.yaml, then pgsink.yaml")
        ->type_name("FILE");
    added.add_option("--tables", options.tables, "Only these tables")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("A,B");
    added.add_option("--schema", options.schema, "The target's schema");
    added.add_option("--instance", options.instance,
                     "Names this source among several that share the target's tables; of a stream, takes only these");
    added.add_option("--catalog", options.catalog, "How the application writes its tables")->type_name("FILE|none");
    added.add_option("--state-dir", options.state_dir, "Default: $XDG_STATE_HOME/rowtide")->type_name("FOLDER");
    added.add_option("--name", options.name, "Tells apart two pipelines with the same source and target");
    added.add_flag("--adopt", options.adopt, "Make tables that have other rows equal to the source");
    added.add_flag("--accept-reset", options.accept_reset, "Follow a source that was replaced or has started over");
    added.add_flag("--recopy", options.recopy, "Copy everything again, where the stream of changes has a gap");
    added
        .add_option_function<std::string>(
            "--format",
            [&options](const std::string& format) {
              options.format =
                  static_cast<EventFormat>(std::ranges::find(event_format_names, format) - event_format_names.begin());
            },
            "How events are written. Default: event")
        ->check(CLI::IsMember(std::vector<std::string>(event_format_names.begin(), event_format_names.end())));
    added.add_option("--replicas", options.replicas, "Of a JetStream stream that has to be created. Default: 1")
        ->check(CLI::Range(1, 5));
    added.add_option("--slot", options.slot, "A replication slot to use in place of rowtide's own");
    added.add_option("--publication", options.publication, "A publication to use in place of rowtide's own");
    added.add_flag("--no-copy", options.no_copy, "Skip the rows that a PostgreSQL source has already");
    added.add_flag("--json", arguments_.json, "Print the result as JSON");
    return added;
  }

  void add_monitoring_commands() {
    pipeline_command("status", "Show how far the copy is, table by table", [this] {
      return status(arguments_);
    }).add_flag("--watch", arguments_.watch, "Show it again every two seconds");
    CLI::App& quarantine =
        *app_.add_subcommand("quarantine", "The rows that the target refused")->require_subcommand(1);
    with_pipeline_options(
        command(quarantine, "list", "Print them, with the reasons", [this] { return quarantine_list(arguments_); }));
    with_pipeline_options(command(quarantine, "retry", "Offer them to the target again",
                                  [this] { return quarantine_retry(arguments_); }));
  }

  void add_catalog_commands() {
    CLI::App& catalog =
        *app_.add_subcommand("catalog", "Record schemas, and hold a catalog against them")->require_subcommand(1);
    command(catalog, "capture", "Print a record of a database's schema", [this] { return catalog_capture(arguments_); })
        .add_option("DATABASE", arguments_.options.source, "A SQLite file")
        ->required();
    CLI::App& check =
        command(catalog, "check", "Hold a catalog against records", [this] { return catalog_check(arguments_); });
    arguments_.records = {"testdata/schema"};
    check.add_option("RECORDS", arguments_.records, "Files, or folders of them. Default: testdata/schema");
    check.add_option("--catalog", arguments_.options.catalog, "Default: the built-in one that recognises them")
        ->type_name("FILE");
    check.add_flag("--json", arguments_.json, "Print the result as JSON");
  }

  CLI::App app_{"Keeps an exact, current copy of a live database.", "rowtide"};
  Arguments arguments_;
  bool once_ = false;
  bool verbose_ = false;
  std::function<Exit()> chosen_;
};

Exit run(int count, const char* const* words) noexcept {
  try {
    return CommandLine().run(count, words);
  } catch (const Error& error) {
    log::write(log::Level::error, error.what());
    return error.kind() == ErrorKind::usage ? Exit::bad_usage : Exit::failed;
  } catch (const std::exception& error) {
    log::write(log::Level::error, error.what());
    return Exit::failed;
  }
}

}  // namespace
}  // namespace rowtide::cli

int main(int count, char** words) {
  // Batches of a few megabytes come and go all the time. Giving each back to the system costs a fault for every page.
  mallopt(M_MMAP_THRESHOLD, 16 * rowtide::mebibyte);  // NOLINT(concurrency-mt-unsafe): there is one thread yet.
  mallopt(M_TRIM_THRESHOLD, 32 * rowtide::mebibyte);  // NOLINT(concurrency-mt-unsafe)
  // Results and log lines then keep their order when both go to one place.
  ::setlinebuf(stdout);
  return static_cast<int>(rowtide::cli::run(count, words));
}
