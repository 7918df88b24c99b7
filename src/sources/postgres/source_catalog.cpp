#include "sources/postgres/source_catalog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <ranges>

#include "change/fail.hpp"
#include "change/text.hpp"
#include "pg/type_lookup.hpp"
#include "sources/postgres/publication_entries.hpp"
#include "sources/postgres/user_types.hpp"

namespace rowtide::pgsource {
namespace {

constexpr int oldest_version = 130'000;

// Attaching a table updates the rows of its columns, while creating one writes them in the same command as those of
// its system columns. Generated values are not sent, so they make no key; and the server refuses to publish a full
// identity that has a virtual column.
constexpr const char* select_tables = R"(
  SELECT c.oid, inhparent, nspname, relname, relkind = 'r', relfilenode,
    CASE WHEN relreplident = 'f' AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v')
      THEN 'n' ELSE relreplident END, relnatts,
    (SELECT json_agg(attname ORDER BY position) FROM unnest(indkey[:indnkeyatts - 1]) WITH ORDINALITY k(number, position), pg_attribute
     WHERE attrelid = c.oid AND attnum = number HAVING bool_and(attgenerated = '')),
    relispartition AND EXISTS (SELECT FROM pg_attribute a, pg_attribute s WHERE a.attrelid = c.oid AND s.attrelid = c.oid
      AND a.attnum > 0 AND s.attname = 'ctid' AND a.xmin = s.xmin AND a.cmin = s.cmin),
    pg_get_expr(relpartbound, 0), CASE relkind WHEN 'p' THEN pg_get_partkeydef(c.oid) END,
    relpersistence = 'p', reltoastrelid,
    coalesce((SELECT oid FROM pg_constraint WHERE conrelid = c.oid AND conindid = indexrelid AND contype IN ('p', 'u')), indexrelid),
    h.xmin,
    (SELECT json_agg(coalesce(attname, '')) FROM pg_partitioned_table CROSS JOIN unnest(partattrs) number
       LEFT JOIN pg_attribute ON attrelid = partrelid AND attnum = number WHERE partrelid = c.oid),
    (SELECT max(attnum) FROM pg_attribute WHERE attrelid = c.oid AND attisdropped)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN pg_inherits h ON inhrelid = c.oid AND relispartition
    LEFT JOIN pg_index ON indrelid = c.oid AND indisvalid AND indimmediate
      AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END
  WHERE relkind IN ('r', 'p') AND (relpersistence = 'p' OR relispartition) AND nspname !~ '^(pg_|information_schema$|rowtide$)'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))";

constexpr const char* select_columns = R"(
  SELECT attrelid, attname, attnum, atttypid, format_type(atttypid, atttypmod), a.xmin,
    CASE WHEN atthasmissing THEN array_to_string(attmissingval, '') END,
    (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE attgenerated <> '' AND adrelid = attrelid AND adnum = attnum),
    attnotnull
  FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
  WHERE attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'p') AND relpersistence = 'p' AND c.oid >= 16384
  ORDER BY attrelid, attnum)";

constexpr const char* type_versions = R"(
  SELECT xmin FROM pg_enum UNION ALL
  SELECT a.xmin FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid WHERE relkind = 'c')";

constexpr Oid bigint_type = 20;

/// One row of pg_class.
struct Member {
  Oid parent = 0;
  std::string schema;
  std::string name;
  bool is_leaf = false;
  char identity = 'd';
  std::vector<std::string> key;
  Leaf leaf;
  std::string bound;
  std::string partition_key;
  /// An expression in the partition key has an empty name.
  std::vector<std::string> partition_columns;
  CatalogVersion parent_link_version;
  std::vector<std::string> columns;
  /// It, then its ancestors up to the root.
  std::vector<const Member*> lineage;

  [[nodiscard]] bool is_full() const { return identity == 'f'; }
};

class CatalogReader {
 public:
  CatalogReader(pg::Connection& connection, const Plan& plan) : connection_(connection), plan_(plan) {}

  SourceTables read(const std::string& publication_name) {
    read_members();
    read_columns();
    read_parents();
    const PublicationEntries publication = read_publication_entries(connection_, publication_name);
    std::map<Oid, std::vector<const Member*>> leaves;
    for (auto& [id, member] : members_) {
      const auto table = tables_.find(member.lineage.back()->leaf.id);
      if (table == tables_.end()) continue;
      resolve_ancestry(member);
      resolve_publication(table->second, member, publication);
      if (member.is_leaf) leaves[table->first].push_back(&member);
      if (member.parent != 0) add_partition(table->second, member);
    }
    UserTypes types(connection_);
    for (auto& [id, table] : tables_) {
      identify_rows(table, members_[id], leaves[id]);
      types.add_to(table);
    }
    return std::move(tables_);
  }

 private:
  void read_members() {
    const bool is_sql_ascii = connection_.setting("server_encoding") == "SQL_ASCII";
    for (const pg::ResultRow& row : connection_.execute(select_tables)) {
      const Member& member =
          members_[row.oid(0)] = {.parent = row.oid(1),
                                  .schema = row.text(2),
                                  .name = row.text(3),
                                  .is_leaf = row.flag(4),
                                  .identity = row.text(6).front(),
                                  .key = row.texts(8),
                                  .leaf = {.id = row.oid(0),
                                           .sql = quote_name(row.text(2)) + '.' + quote_name(row.text(3)),
                                           .filenode = row.oid(5),
                                           .born_in_place = row.flag(9),
                                           .is_logged = row.flag(12),
                                           .toast_table = row.oid(13),
                                           .key_object = row.oid(14)},
                                  .bound = row.text(10),
                                  .partition_key = row.text(11),
                                  .partition_columns = row.texts(16),
                                  .parent_link_version = row.text(15)};
      Relation relation{.schema = member.schema, .table = member.name, .id = row.oid(0), .is_sql_ascii = is_sql_ascii};
      if (member.parent == 0 && plan_.rules_of(relation).enabled) {
        tables_[row.oid(0)] = {.relation = std::move(relation),
                               .highest_number = static_cast<int>(row.integer(7)),
                               .highest_dropped_number = static_cast<int>(row.integer(17))};
      }
    }
    for (auto& [id, member] : members_) {
      for (auto next = members_.find(id); next != members_.end(); next = members_.find(next->second.parent))
        member.lineage.push_back(&next->second);
    }
  }

  void read_columns() {
    const pgoutput::TypeLookup lookup = type_lookup(connection_);
    const pg::Result columns = connection_.execute(select_columns);
    for (const pg::ResultRow& row : columns) {
      if (const auto member = members_.find(row.oid(0)); member != members_.end())
        member->second.columns.push_back(row.text(1));
      const auto table = tables_.find(row.oid(0));
      if (table == tables_.end()) continue;
      const pgoutput::ValueReader reader(row.oid(3), lookup);
      table->second.facts.push_back({row.oid(3), row.integer(5)});
      table->second.relation.columns.push_back({.name = row.text(1),
                                                .type = reader.type(),
                                                .sql_type = row.text(4),
                                                .origin = ColumnOrigin::exact,
                                                .element = reader.element(),
                                                .number = static_cast<int>(row.integer(2)),
                                                .expression = row.text(7),
                                                .not_null = row.flag(8)});
    }
    // Only the leaves know what their older rows have in a new column.
    for (const pg::ResultRow& row : columns) {
      if (row.is_null(6) || !members_.contains(row.oid(0))) continue;
      const auto table = tables_.find(members_[row.oid(0)].lineage.back()->leaf.id);
      if (table == tables_.end()) continue;
      Relation& relation = table->second.relation;
      if (const auto index = relation.find(row.text(1))) relation.columns[*index].earlier_value = row.text(6);
    }
  }

  void read_parents() {
    for (const pg::ResultRow& row :
         connection_.execute("SELECT inhrelid, inhparent FROM pg_inherits ORDER BY inhseqno")) {
      const auto child = tables_.find(row.oid(0));
      const auto parent = tables_.find(row.oid(1));
      if (child == tables_.end() || parent == tables_.end()) continue;
      child->second.relation.parents.emplace_back(parent->second.relation.schema, parent->second.relation.table);
    }
  }

  static void resolve_ancestry(Member& member) {
    Leaf& leaf = member.leaf;
    for (const Member* child : member.lineage) {
      if (child->parent == 0) break;
      leaf.born_in_place = leaf.born_in_place && child->leaf.born_in_place;
      leaf.attachment += fmt::format("{}:{} ", child->parent, child->parent_link_version);
    }
    leaf.has_root_column_order = member.columns == member.lineage.back()->columns;
  }

  /// As pgoutput does it: the leaf's own filter and column list apply, or with `via_root` those of its topmost
  /// published ancestor.
  static void resolve_publication(SourceTable& table, Member& member, const PublicationEntries& publication) {
    Leaf& leaf = member.leaf;
    const Member* published_as = &member;
    for (const Member* ancestor : member.lineage) {
      for (const PublicationEntry* entry : publication.find_entries(ancestor->leaf.id)) {
        leaf.memberships.push_back(entry->version);
        if (ancestor == &member && entry->names_table) leaf.direct_membership = entry->version;
        if (publication.via_root) published_as = ancestor;
      }
    }
    leaf.published = leaf.is_logged && !leaf.memberships.empty();
    if (member.parent == 0) table.root_memberships = leaf.memberships;
    if (!member.is_leaf || !leaf.published) return;
    table.is_published_via_root = table.is_published_via_root || published_as != &member;
    table.truncates_unseen = !publication.publishes_truncate || table.is_published_via_root;
    // An entry for the whole schema overrides the filter of the table's own.
    const auto entries = publication.find_entries(published_as->leaf.id);
    if (entries.size() != 1) return;
    leaf.row_filter = entries.front()->row_filter;
    if (!entries.front()->columns.empty()) keep_columns(table, entries.front()->columns);
  }

  static void add_partition(SourceTable& table, const Member& member) {
    const Member& parent = *member.lineage.at(1);
    table.relation.partitions.push_back(
        {member.leaf.sql, member.partition_key, member.bound, parent.leaf.sql, parent.partition_key});
    if (!member.is_leaf) table.inner_partitions.push_back(member.leaf.id);
  }

  static void keep_columns(SourceTable& table, const std::vector<std::string>& names) {
    std::vector<Column>& columns = table.relation.columns;
    for (auto index = std::ssize(columns); index-- > 0;) {
      if (std::ranges::contains(names, columns.begin()[index].name)) continue;
      columns.erase(columns.begin() + index);
      table.facts.erase(table.facts.begin() + index);
    }
  }

  static void identify_rows(SourceTable& table, const Member& root, const std::vector<const Member*>& leaves) {
    std::vector<std::string> key = root.key;
    // Partitions that all have the same key of their own are taken to share it.
    const auto agrees = [&](const Member* leaf) { return leaf->key == leaves.front()->key; };
    if (key.empty() && !leaves.empty() && std::ranges::all_of(leaves, agrees)) key = leaves.front()->key;
    for (const std::string& name : key) {
      if (const auto index = table.relation.find(name)) table.relation.key.push_back(*index);
    }
    if (table.relation.key.size() != key.size()) table.relation.key.clear();
    const auto has_unique_key = [&](const Member* leaf) { return includes_partition_columns(key, *leaf); };
    if (!table.relation.key.empty() && !std::ranges::all_of(leaves, has_unique_key)) add_partition_to_key(table);
    table.relation.full_identity = !leaves.empty() && std::ranges::all_of(leaves, &Member::is_full);
    table.passes_identity_on = !root.is_leaf && !root.key.empty() && root.identity != 'i';
    for (const Member* member : leaves) {
      table.leaves.emplace_back(member->leaf).has_identity =
          member->is_full() ||
          (member->identity != 'n' && !key.empty() && std::ranges::is_permutation(member->key, key));
    }
  }

  /// If it does, no other partition can have a row with the same key.
  static bool includes_partition_columns(const std::vector<std::string>& key, const Member& leaf) {
    return std::ranges::all_of(leaf.lineage | std::views::transform(&Member::partition_columns) | std::views::join,
                               [&](const std::string& column) { return std::ranges::contains(key, column); });
  }

  static void add_partition_to_key(SourceTable& table) {
    Relation& relation = table.relation;
    // Such a stream does not identify the partition.
    if (table.is_published_via_root) return relation.key.clear();
    std::string name = "_partition";
    while (relation.find(name)) name += '_';
    relation.key.push_back(relation.columns.size());
    relation.columns.push_back({.name = name,
                                .type = Type::integer,
                                .sql_type = "bigint",
                                .origin = ColumnOrigin::exact,
                                .number = partition_column_number});
    table.facts.push_back({.type = bigint_type});
  }

  pg::Connection& connection_;
  const Plan& plan_;
  std::map<Oid, Member> members_;
  SourceTables tables_;
};

std::string fingerprint(pg::Connection& connection, const std::string& versions) {
  return connection.execute(fmt::format("SELECT count(*) || ' ' || sum(xmin::text::bigint) FROM ({}) v", versions))
      .front()
      .text(0);
}

}  // namespace

pg::Connection connect(const Plan& plan) {
  pg::Connection connection{pg::Address(plan.source)};
  if (PQserverVersion(connection.get()) < oldest_version) {
    fail(ErrorKind::failed, "the source is PostgreSQL {}. Upgrade it to 13 or later",
         connection.setting("server_version"));
  }
  connection.execute(
      "SET search_path = pg_catalog; SET synchronize_seqscans = off; "
      "SET max_parallel_workers_per_gather = 0; SET lock_timeout = 0");
  return connection;
}

SourceTables read_tables(pg::Connection& connection, const Plan& plan, const std::string& publication) {
  return CatalogReader(connection, plan).read(publication);
}

std::string catalog_fingerprint(pg::Connection& connection) {
  const std::string versions = R"(
    WITH own AS (SELECT oid, xmin FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'c') AND relpersistence <> 't')
    SELECT xmin FROM own UNION ALL SELECT a.xmin FROM own JOIN pg_attribute a ON attrelid = own.oid AND attnum > 0 UNION ALL
    SELECT i.xmin FROM own JOIN pg_index i ON indrelid = own.oid UNION ALL SELECT xmin FROM pg_enum UNION ALL
    SELECT xmin FROM pg_type WHERE oid >= 16384 AND typtype IN ('e', 'd', 'r') UNION ALL SELECT xmin FROM pg_inherits UNION ALL
    SELECT xmin FROM pg_namespace UNION ALL SELECT xmin FROM pg_publication UNION ALL SELECT xmin FROM pg_publication_rel)";
  return fingerprint(connection, has_schema_publications(connection)
                                     ? versions + " UNION ALL SELECT xmin FROM pg_publication_namespace"
                                     : versions);
}

bool is_heap_empty(pg::Connection& connection, Oid table) {
  return connection.query("SELECT pg_relation_size($1::oid) = 0", {std::to_string(table)}).front().flag(0);
}

std::set<std::string> find_column_names(pg::Connection& connection, const std::vector<std::string>& names) {
  std::set<std::string> found;
  for (const std::string& name : names) {
    if (connection.query("SELECT EXISTS (SELECT FROM pg_attribute WHERE attname = $1 AND attrelid >= 16384)", {name})
            .front()
            .flag(0)) {
      found.insert(name);
    }
  }
  return found;
}

std::string types_fingerprint(pg::Connection& connection) { return fingerprint(connection, type_versions); }

pgoutput::TypeLookup type_lookup(pg::Connection& connection) {
  return [&connection, known = std::make_shared<std::map<Oid, std::optional<pgoutput::TypeFacts>>>()](Oid type) {
    if (!known->contains(type)) known->emplace(type, pg::look_up_type(connection, type));
    return known->at(type);
  };
}

}  // namespace rowtide::pgsource
