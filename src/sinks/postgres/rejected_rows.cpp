#include "sinks/postgres/rejected_rows.hpp"

#include <fmt/format.h>

#include "sinks/postgres/rejection.hpp"

namespace rowtide::postgres {
namespace {

// $2 names a column, a constraint of the table or of a domain, or an index.
constexpr const char* select_violating_columns = R"(
  SELECT attname FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND (attname = $2
    OR EXISTS (SELECT FROM pg_constraint WHERE conname = $2 AND (conrelid = attrelid AND attnum = ANY (conkey) OR contypid = atttypid))
    OR EXISTS (SELECT FROM pg_index JOIN pg_class ON oid = indexrelid
               WHERE indrelid = attrelid AND attnum = ANY (indkey) AND $2 IN (relname, '')))
  ORDER BY attnum)";

/// An expression on `s` for `column = value` of each column that `violation` concerns.
std::string format_violating_values(Session& session, Stage& stage, const std::string& violation) {
  std::string values = "NULL";
  for (const pg::ResultRow& row :
       session.connection.query(select_violating_columns, {std::to_string(stage.table().existing().oid), violation})) {
    const std::optional<std::string> column = stage.sql().get_staged_column(row.text(0));
    values += fmt::format(", {} || quote_nullable(left({}::text, {}))", pg::quote_literal(row.text(0) + " = "),
                          column ? "s." + *column : "NULL", max_reason_value_length);
  }
  return fmt::format("nullif(concat_ws(', ', {}), '')", values);
}

}  // namespace

// On the server, a rejected row costs no round trip and no planning. The range starts again at one row after each
// rejection and grows with the rows applied since, which suits both rare and frequent rejections.
std::string format_isolation_loop(const StageSql& stage, std::string_view condition, std::string_view statements) {
  return fmt::format(R"(
    #variable_conflict use_column
    <<isolation>> DECLARE
      first_row bigint := (SELECT min(n) FROM {0}); last_row bigint; failed_until bigint;
      range_size bigint := 1; applied_count bigint := 0;
      row_counts bigint[]; totals bigint[] := '{{}}';
      violation text; error_message text; error_detail text; error_state text; error_column text;
    BEGIN
      LOOP
        SELECT min(n), max(n) INTO first_row, last_row FROM (
          SELECT n FROM {0} s WHERE {1} AND n >= isolation.first_row ORDER BY n LIMIT isolation.range_size) head;
        EXIT WHEN first_row IS NULL;
        BEGIN
          {2}
          DELETE FROM {0} s WHERE {1} AND {3};
          FOR index IN 1..cardinality(row_counts) LOOP
            totals[index] := coalesce(totals[index], 0) + row_counts[index];
          END LOOP;
          first_row := last_row + 1;
          applied_count := applied_count + range_size;
          IF failed_until IS NULL OR first_row > failed_until THEN range_size := applied_count; END IF;
        EXCEPTION WHEN data_exception OR integrity_constraint_violation OR with_check_option_violation
            OR program_limit_exceeded OR plpgsql_error THEN
          IF first_row < last_row THEN
            failed_until := last_row;
            range_size := least(range_size, last_row - first_row + 1) / 2;
            CONTINUE;
          END IF;
          GET STACKED DIAGNOSTICS error_message = MESSAGE_TEXT, error_detail = PG_EXCEPTION_DETAIL,
            error_state = RETURNED_SQLSTATE, violation = CONSTRAINT_NAME, error_column = COLUMN_NAME;
          -- For these, the detail is the whole row, or does not name a column.
          IF error_state IN ('23502', '23514', '54000') THEN error_detail := ''; END IF;
          UPDATE {0} s SET error = concat_ws(': ', isolation.error_message, nullif(isolation.error_detail, '')),
            error_code = isolation.error_state, violated = isolation.violation || isolation.error_column WHERE {1} AND {3};
          first_row := last_row + 1; range_size := 1; applied_count := 0; failed_until := NULL;
        END;
      END LOOP;
      PERFORM set_config('rowtide.row_counts', totals::text, true);
    END)",
                     stage.name(), condition, statements, in_current_range);
}

std::uint64_t quarantine_rejected_rows(Session& session, Stage& stage) {
  pg::Connection& connection = session.connection;
  const StageSql& sql = stage.sql();
  const pg::Result causes = connection.execute(
      fmt::format("SELECT DISTINCT error_code, violated FROM {} WHERE error IS NOT NULL", sql.name()));
  for (const pg::ResultRow& cause : causes) {
    const std::string sqlstate = cause.text(0);
    const bool has_values = sqlstate != "23502" && sqlstate != "23514" && sqlstate != "54000";
    std::string advice(get_rejection_advice(sqlstate));
    if (sqlstate == "23505" && stage.table().existing().deletes_have_effects)
      advice += ". Rows can exchange values here only after GRANT SET ON PARAMETER session_replication_role";
    connection.query(
        fmt::format("UPDATE {} s SET error = rtrim(concat_ws(': ', error, {}), '.') || '. ' || $1 "
                    "WHERE error_code = $2 AND violated = $3",
                    sql.name(), has_values ? "NULL" : format_violating_values(session, stage, cause.text(1))),
        {advice, sqlstate, cause.text(1)});
  }
  if (causes.empty()) return 0;
  session.tables_in_quarantine.insert(stage.table().name);
  return session.quarantine.file_query(connection, stage.table().name, sql.select_refused());
}

}  // namespace rowtide::postgres
