#include <fmt/core.h>

#include "change/text.hpp"
#include "sources/sqlite/classes/tracker.hpp"

namespace rowtide::sqlite {

void find_children(const Probe& probe, Candidates& candidates) {
  const ParentLink link = probe.entry().parent.value_or(ParentLink{});
  const auto parent_table = probe.schema.find(link.table);
  // Without an index, each parent would cost a scan of the children.
  if (parent_table == probe.schema.end() || !probe.table.is_indexed(link.local)) return candidates.add_everything();

  // The parent is tracked again, with the child's notes, so that it does not matter whether or how it is copied.
  const Probe parent{probe.database,       probe.plan,   probe.schema, probe.utf8_database,
                     parent_table->second, probe.ledger, probe.notes};
  Candidates moved;
  tracker_for(parent.entry().table_class)(parent, moved);
  if (moved.is_everything()) return candidates.add_everything();

  const IdentityCodec codec = probe.codec();
  IdentityCodec parent_codec = parent.codec();
  Statement children(probe.database,
                     fmt::format("SELECT {} FROM {} parent CROSS JOIN {} child ON child.{} = parent.{} WHERE {}",
                                 codec.columns("child."), quote_name(link.table), quote_name(probe.table.name),
                                 quote_name(link.local), quote_name(link.remote), parent_codec.equals("parent.")));
  for (const std::string& identity : moved.sorted()) {
    candidates.add_rows(children.bind(parent_codec.decode(identity)), codec);
  }
}

}  // namespace rowtide::sqlite
