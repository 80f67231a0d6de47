from tests.integration.formats.json_schema import TEXT, JsonOrders
from wiretag import MessagePack


class PackedOrders(JsonOrders):
    form = MessagePack
    receipt = TEXT | {"contentEncoding": "base64"}

    def receipt_for(self, n):
        return b"\xff" + n.to_bytes(4)


FORMATS = {"messagepack": PackedOrders()}
