"""Frames are found however the network cuts them up."""

import random

import pytest
import stompman

from wiretag import BrokerError
from wiretag.adapters.activemq.addresses import Server, destination
from wiretag.adapters.activemq.frames import Frame, FrameReader, header_lines


@pytest.mark.parametrize("seed", range(20))
def test_another_librarys_frames_are_read_in_any_pieces(seed):
    rng, frames, data = random.Random(seed), [], b""

    def text():
        return "".join(rng.choices("\\nc:\n \0é😀", k=rng.randrange(1, 8)))

    for _ in range(30):
        headers, body = {text(): text() for _ in range(3)}, text().encode()[: rng.randrange(9)]
        if b"\0" in body or rng.random() < 0.5:
            headers["content-length"] = str(len(body))
        frames.append(Frame("MESSAGE", headers, body))
        data += stompman.dump_frame(stompman.MessageFrame(headers=headers, body=body))
        data += b"\n" * rng.randrange(3)
    reader, step = FrameReader(), rng.choice([1, 2, 7, 100, 10_000])
    pieces = (data[start : start + step] for start in range(0, len(data), step))
    assert [frame for piece in pieces for frame in reader.feed(piece)] == frames


def test_headers_are_escaped_as_the_specification_says():
    assert header_lines({"a:b": "\\\r\n:"}) == b"a\\cb:\\\\\\r\\n\\c\n"


@pytest.mark.parametrize(
    "data", [b"HTTP/1.1 400 Bad Request\r\n", b"MESSAGE\ncontent-length:1\n\nab\0"]
)
def test_what_is_not_stomp_is_refused(data):
    with pytest.raises(ValueError, match=r"not STOMP|content-length"):
        list(FrameReader().feed(data))


@pytest.mark.parametrize("name", ["", "a,b", "a.>", "a.*", "a?x=1", " a", "/topic/", "/a", "a\n"])
def test_a_name_that_the_broker_would_read_otherwise_is_refused(name):
    with pytest.raises(BrokerError, match="does not name one"):
        destination(name)


@pytest.mark.parametrize("url", ["tcp://u:s3cret@h", "stomp://u:s3cret/x@h", "stomp://u:s3cret"])
def test_a_bad_url_is_not_shown(url):
    with pytest.raises(BrokerError, match="percent-encoded") as caught:
        Server.parse(url)
    assert "s3cret" not in str(caught.value)
