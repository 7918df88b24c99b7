#include "sources/postgres/row_mapper.hpp"

#include <algorithm>
#include <ranges>
#include <set>

namespace rowtide::pgsource {
namespace {

/// The number of the one column that has or had this name.
std::optional<int> number_of(const std::string& name, const FollowedTable& followed) {
  std::set<int> numbers;
  const Relation& relation = followed.table.relation;
  if (const auto index = relation.find(name)) numbers.insert(relation.columns[*index].number);
  for (auto [at, end] = followed.former_names.equal_range(name); at != end; ++at) numbers.insert(at->second);
  return numbers.size() == 1 ? std::optional{*numbers.begin()} : std::nullopt;
}

/// The number of each of the input's columns. Nothing if a name is unknown or ambiguous.
std::optional<std::vector<int>> resolve_column_numbers(const Relation& input, const FollowedTable& followed) {
  std::vector<int> numbers;
  for (const Column& column : input.columns) {
    const auto number = number_of(column.name, followed);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  // The stream has columns in the order of their numbers. If not, two columns had exchanged their names.
  const auto has_root_order = [&](const Leaf& leaf) {
    return leaf.has_root_column_order || (leaf.id != input.id && !followed.table.is_published_via_root);
  };
  const bool must_be_sorted =
      input.id == followed.table.relation.id ||
      (followed.table.find_leaf(input.id) != nullptr && std::ranges::all_of(followed.table.leaves, has_root_order));
  if (must_be_sorted && !std::ranges::is_sorted(numbers)) return std::nullopt;
  return numbers;
}

/// Whether the input's updates and deletes identify rows by the table's key.
bool has_table_identity(const Relation& input, const std::vector<int>& numbers, const Relation& table) {
  if (input.full_identity || input.key.empty()) return true;
  const auto is_sent = [&](std::size_t index) {
    const int number = table.columns[index].number;
    return number == partition_column_number ||
           std::ranges::contains(input.key, number, [&](std::size_t input_index) { return numbers[input_index]; });
  };
  return !table.key.empty() && std::ranges::all_of(table.key, is_sent);
}

}  // namespace

Relation without_generated(const Relation& shape, const Relation& catalog) {
  Relation narrowed = shape;
  std::erase_if(narrowed.columns, [&](const Column& column) {
    const auto index = catalog.find(column.name);
    return index && !catalog.columns[*index].expression.empty();
  });
  for (std::size_t& index : narrowed.key)
    index = narrowed.find(shape.columns[index].name).value_or(narrowed.columns.size());
  if (std::ranges::contains(narrowed.key, narrowed.columns.size())) narrowed.key.clear();
  return narrowed;
}

bool matches_catalog(const Relation& input, const FollowedTable& followed) {
  const auto numbers = resolve_column_numbers(input, followed);
  return numbers && has_table_identity(input, *numbers, followed.table.relation);
}

RowMapper::RowMapper(const Relation& input, const FollowedTable& followed, std::shared_ptr<const Projection> projection)
    : projection_(std::move(projection)),
      has_old_rows_(input.full_identity),
      has_key_(!input.key.empty()),
      fillers_(projection_->read.columns.size()) {
  const SourceTable& table = followed.table;
  for (const auto& [index, column] : std::views::enumerate(projection_->read.columns)) {
    if (column.number == partition_column_number) fillers_.begin()[index] = Value::integer(input.id);
    const auto table_index = table.relation.find(column.name);
    if (followed.changed_at == Lsn{} || !table_index || column.type != Type::text) continue;
    if (const auto type = table.type_versions.find(table.facts[*table_index].type); type != table.type_versions.end())
      enum_labels_.emplace_back(index, type->second | std::views::keys | std::ranges::to<Labels>());
  }
}

RowMapper RowMapper::to_present(const Relation& input, const FollowedTable& followed,
                                std::shared_ptr<const Projection> projection, const pgoutput::TypeLookup& lookup) {
  const std::vector<int> numbers = resolve_column_numbers(input, followed).value();
  const SourceTable& table = followed.table;
  RowMapper mapper(input, followed, std::move(projection));
  const Relation& read = mapper.projection_->read;
  for (const Column& column : read.columns) {
    const auto index = static_cast<std::size_t>(std::ranges::find(numbers, column.number) - numbers.begin());
    if (index == numbers.size() && column.earlier_value) {
      const pgoutput::ValueReader reader(table.facts[table.relation.find(column.name).value_or(0)].type, lookup);
      mapper.fillers_[mapper.places_.size()] =
          reader.from_text(*column.earlier_value, mapper.filler_bytes_.emplace_back());
    }
    mapper.places_.push_back(index < numbers.size() ? std::optional{index} : std::nullopt);
  }
  mapper.in_place_ = std::ranges::equal(numbers, read.columns, {}, {}, &Column::number);
  return mapper;
}

RowMapper RowMapper::as_streamed(const Relation& input, const FollowedTable& followed, TableRules rules) {
  const Relation& table = followed.table.relation;
  Relation shape = input;
  // Any other name is a partition's, or one that the table had only between two reads of the catalog.
  if (input.id != table.id || !followed.former_table_names.contains({input.schema, input.table}))
    std::tie(shape.schema, shape.table, shape.id) = std::tie(table.schema, table.table, table.id);
  if (input.full_identity) shape.key.clear();
  for (const std::size_t index : table.key) {
    if (table.columns[index].number == partition_column_number) {
      shape.key.push_back(shape.columns.size());
      shape.columns.push_back(table.columns[index]);
    } else if (const auto input_index = input.find(table.columns[index].name); input_index && input.full_identity) {
      shape.key.push_back(*input_index);
    }
  }
  if (input.full_identity && shape.key.size() != table.key.size()) shape.key.clear();
  // The stream does not name a column's type, which some formats go by.
  shape.types = table.types;
  shape.is_sql_ascii = table.is_sql_ascii;
  for (Column& column : shape.columns) {
    const auto known = table.find(column.name);
    if (known && table.columns[*known].type == column.type) column.sql_type = table.columns[*known].sql_type;
  }
  // An excluded column is also excluded under its former names.
  for (const auto& [name, number] : followed.former_names) {
    const auto column = std::ranges::find(table.columns, number, &Column::number);
    if (column != table.columns.end() && std::ranges::contains(rules.exclude_columns, column->name))
      rules.exclude_columns.push_back(name);
  }
  RowMapper mapper(input, followed, std::make_shared<const Projection>(without_generated(shape, table), rules));
  for (const Column& column : mapper.projection_->read.columns) mapper.places_.push_back(input.find(column.name));
  mapper.in_place_ = mapper.projection_->read.columns == shape.columns && shape.columns.size() == input.columns.size();
  return mapper;
}

Row RowMapper::arrange(Row row, std::vector<Value>& values) const {
  if (in_place_ || row.empty()) return row;
  values = fillers_;
  for (std::size_t index = 0; index < places_.size(); ++index) {
    if (const auto& place = places_[index]) values[index] = row[*place];
  }
  return values;
}

bool RowMapper::map(const RowChange& change, bool split_moves, RowBatch& out) {
  const RowChange read{change.operation, arrange(change.old_values, old_values_),
                       arrange(change.new_values, new_values_), change.position};
  const bool needs_old_row = projection_->filters_outside_key || !has_key_ || projection_->read.key.empty();
  if (needs_old_row && !has_old_rows_ && change.operation != Operation::insert &&
      change.operation != Operation::truncate)
    return false;
  for (const auto& [index, labels] : enum_labels_) {
    for (const Row row : {read.old_values, read.new_values}) {
      if (!row.empty() && row[index].has_bytes() && !labels.contains(row[index].as_bytes())) return false;
    }
  }
  return projection_->add_logged(read, split_moves, out);
}

}  // namespace rowtide::pgsource
