class Limits:
    message_bytes: int
    depth: int
    zero_width_items: int
    decimal_digits: int
    schema_bytes: int
    cache_entries: int

limits: Limits
