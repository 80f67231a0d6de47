"""One value for each benchmark workload, under NAME_v1.avsc.

Each NAME_v2.avsc adds a field with a default and drops one; order and wide also widen an int.
"""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

CREATED = datetime(2024, 5, 17, 12, 30, 45, 123456, UTC)

PERSON = {"userName": "Martin", "favoriteNumber": 1337, "interests": ["daydreaming", "hacking"]}

ORDER = {
    "order_id": UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479"),
    "created_at": CREATED,
    "paid_at": CREATED + timedelta(seconds=42),
    "status": "PAID",
    "total": Decimal("164.93"),
    "currency": "EUR",
    "version": 3,
    "sequence": 9876543210,
    "is_gift": False,
    "weight_kg": 2.35,
    "coupon": "SPRING24",
    "note": None,
    "customer": {"id": 48151623, "name": "Sample Buyer", "email": "buy@example.com", "phone": None},
    "items": [
        {"sku": "SKU-10001", "quantity": 2, "price": Decimal("19.99")},
        {"sku": "SKU-20417", "quantity": 1, "price": Decimal("99.95")},
        {"sku": "SKU-30933", "quantity": 5, "price": Decimal("5.00")},
    ],
    "tags": {"channel": "mobile", "region": "eu-west-1", "campaign": "spring"},
}

WIDE = {
    f"col_{i:03}": None
    if i % 4 == 3
    else [f"value-{i}", 10**9 + i, i * 37, i * 1.5, i % 2 == 0][i % 5]
    for i in range(100)
}

VALUES = {"person": PERSON, "order": ORDER, "wide": WIDE}
