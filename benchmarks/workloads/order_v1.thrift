// Times are microseconds since 1970, and amounts are cents.

enum Status { NEW, PAID, SHIPPED, CANCELLED }

struct Customer {
  1: required i64 id
  2: required string name
  3: required string email
  4: optional string phone
}

struct Item {
  1: required string sku
  2: required i32 quantity
  3: required i64 price
}

struct Order {
  1: required uuid order_id
  2: required i64 created_at
  3: optional i64 paid_at
  4: required Status status
  5: required i64 total
  6: required string currency
  7: required i32 version
  8: required i64 sequence
  9: required bool is_gift
  10: required double weight_kg
  11: optional string coupon
  12: optional string note
  13: required Customer customer
  14: required list<Item> items
  15: required map<string, string> tags
}
