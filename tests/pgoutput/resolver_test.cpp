// Which columns become an event's primary key.
#include "support/adapter.hpp"

namespace rowtide::test::adapter {
namespace {

using namespace pgoutput;

PrimaryKeyResolver always(const std::optional<KeyColumns>& answer) {
  return [=](const Relation&) { return answer; };
}

RelationPtr relation_of(SourceAdapter& adapter, const Decoded& decoded) {
  return std::get<ChangeEvent>(adapter.normalize_many(std::span{&decoded, 1}).at(0)).relation();
}

const Values row{number(1), number(2), number(3)};
const Values other_row{number(4), number(5), number(6)};
const Values old_key{Value::absent(), number(8), number(9)};

TEST(Resolver, LooksUpByIdThenSchemaAndTableThenQualifiedName) {
  const RelationPtr orders = table({"a", "b", "c"});
  ReplicaIdentityResolver resolver;
  resolver.add(8, {"x"}).add("public", "orders", {"x"}).add("orders", {"x"});
  EXPECT_EQ(resolver(*orders), std::nullopt);
  EXPECT_EQ(key_of(insert(orders, row), resolver.add("shop.orders", {"a"})), "a=1");
  EXPECT_EQ(key_of(insert(orders, row), resolver.add("shop", "orders", {"b"})), "b=2");
  EXPECT_EQ(key_of(insert(orders, row), resolver.add(7, {"c", "a"})), "c=3 a=1");
}

TEST(Resolver, AnOldKeyIsTakenWholeAndComesFirst) {
  for (const RelationPtr& orders : {table({"id", "b", "c"}, {1, 2}), table({"id", "b", "c"})}) {
    EXPECT_EQ(key_of(change(orders, Operation::update, old_key, row), always({{"id"}})), "b=8 c=9");
    EXPECT_EQ(key_of(change(orders, Operation::remove, old_key, {})), "b=8 c=9");
  }
}

TEST(Resolver, TheOldRowOfAFullIdentityIsNoKey) {
  const RelationPtr orders = table({"a", "b", "c"}, {}, true);
  EXPECT_EQ(key_of(change(orders, Operation::update, row, other_row), always({{"b"}})), "b=5");
  EXPECT_EQ(key_of(change(orders, Operation::remove, row, {}), always({{"b"}})), "b=2");
  EXPECT_EQ(key_of(change(orders, Operation::remove, row, {})), "");
}

TEST(Resolver, ComesBeforeTheEventsListWhichComesBeforeTheFlags) {
  Change listing = insert(table({"id", "b", "c"}, {1}), row);
  EXPECT_EQ(key_of(listing), "b=2");
  EXPECT_EQ(key_of(listing, always(std::nullopt)), "b=2");
  listing.key_columns = {"c"};
  EXPECT_EQ(key_of(listing), "c=3");
  EXPECT_EQ(key_of(listing, always(std::nullopt)), "c=3");
  EXPECT_EQ(key_of(listing, always({{"id"}})), "id=1");
  EXPECT_EQ(key_of(listing, always(KeyColumns{})), "");
}

TEST(Resolver, IdIsTheKeyOnlyWithNeitherMetadataNorAResolver) {
  const Change plain = insert(table({"a", "id", "c"}), row);
  EXPECT_EQ(key_of(plain), "id=2");
  EXPECT_EQ(key_of(plain, always(std::nullopt)), "");
}

TEST(Resolver, AMissingColumnIsAnErrorAndNeverAPartialKey) {
  const RelationPtr orders = table({"a", "b", "c"}, {0, 2});
  Change listing = insert(orders, row);
  listing.key_columns = {"a", "gone"};
  EXPECT_THAT([&] { key_of(listing); }, fails_with("shop.orders lacks the key column gone"));
  EXPECT_THAT([&] { key_of(insert(orders, row), always({{"a", "gone"}})); }, fails_with("key column gone"));
  EXPECT_THAT([&] { key_of(insert(orders, {number(1)})); }, fails_with("key column c"));
  EXPECT_THAT([&] { key_of(change(orders, Operation::update, {}, old_key)); }, fails_with("key column a"));
  EXPECT_THAT([&] { key_of(change(orders, Operation::remove, old_key, {})); }, fails_with("key column a"));
}

TEST(Resolver, TruncatesAndMessagesHaveNoKey) {
  EXPECT_EQ(key_of(change(table({"id"}, {0}), Operation::truncate, {}, {})), "");
  const Change message = change(table({"prefix", "content"}), Operation::message, {}, {number(1), number(2)});
  EXPECT_EQ(key_of(message, always({{"id"}})), "");
}

TEST(Resolver, ARelationIsCopiedOnlyWhereItsKeyDiffersAndThenOnce) {
  const RelationPtr orders = table({"a", "b", "c"}, {1, 2});
  int calls = 0;
  SourceAdapter adapter({.primary_key_resolver = [&](const Relation&) {
    ++calls;
    return KeyColumns{"a"};
  }});
  const RelationPtr copy = relation_of(adapter, insert(orders, row));
  EXPECT_THAT(copy->key, testing::ElementsAre(0));
  EXPECT_EQ(relation_of(adapter, change(orders, Operation::remove, old_key, {})), orders);
  EXPECT_THAT(relation_of(adapter, change(orders, Operation::remove, row, {}))->key, testing::ElementsAre(0, 1, 2));
  EXPECT_EQ(relation_of(adapter, insert(orders, other_row)), copy);
  EXPECT_EQ(calls, 1);
}

TEST(Resolver, RelationsThatNobodyHoldsAreForgotten) {
  SourceAdapter adapter;
  const RelationPtr held = table({"id"});
  const RelationPtr copy = relation_of(adapter, insert(held, {number(1)}));
  std::vector<RelationPtr> recent(5);
  const std::weak_ptr<const Relation> dropped = relation_of(adapter, insert(table({"a"}), {number(1)}));
  for (std::size_t round = 0; round < 50; ++round) {
    recent[round % recent.size()] = relation_of(adapter, insert(table({"a"}), {number(1)}));
  }
  EXPECT_TRUE(dropped.expired());
  EXPECT_EQ(relation_of(adapter, insert(held, {number(1)})), copy);
}

}  // namespace
}  // namespace rowtide::test::adapter
