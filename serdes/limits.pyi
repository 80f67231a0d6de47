class Limits:
    message_bytes: int
    decoded_bytes: int
    depth: int
    zero_width_items: int
    decimal_digits: int
    lookaround_characters: int
    schema_bytes: int
    cache_entries: int
    def __init__(self) -> None: ...

limits: Limits
