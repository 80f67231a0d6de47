from aiormq.abc import DeliveredMessage
from pamqp.commands import Basic
from pamqp.header import ContentHeader

from wiretag.adapters.rabbitmq.received_message import ReceivedMessage


def test_a_delivery_mode_that_rabbitmq_4_lets_through_is_no_poison_pill():
    header = ContentHeader()
    header.properties.delivery_mode = 7
    message = ReceivedMessage(DeliveredMessage(Basic.Deliver(delivery_tag=1), header, b"", None))
    assert message.origin("q")["delivery-mode"] == 1
