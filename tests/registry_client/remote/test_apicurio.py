"""The client against a stand-in for Apicurio 3, which differs as that server's source does."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.registry_client.schemas import order
from tests.services.faulty import forward, reply
from wiretag import Avro, Registry, SchemaError, Serializer

PATH = "/apis/ccompat/v7"


@pytest.fixture
def apicurio(faulty):
    """Takes a function of a request's handler, path and query, which may give a fault."""

    def start(differ):
        def serve(handler):
            handler.path = handler.path.removeprefix(PATH)
            url = urlsplit(handler.path)
            (differ(handler, url.path, dict(parse_qsl(url.query))) or forward)(handler)

        faulty.always = serve
        return Registry(faulty.url + PATH)

    return start


def test_subjects_are_listed_past_a_page_of_other_artifacts(apicurio):
    artifacts = ["a", *[None] * 2500, "z"]

    def page(handler, path, query):
        cut = artifacts[int(query.get("offset", 0)) :][: int(query.get("limit", 1000))]
        return reply(200, list(filter(None, cut)))

    assert apicurio(page).subjects() == ["a", "z"]


def test_versions_are_listed_past_the_first_500(apicurio):
    live, soft_deleted = [*range(1, 502), 504], [503, 505]

    def versions(handler, path, query):
        numbers = sorted(live + soft_deleted * ("deleted" in query))
        asked = path.rpartition("/")[2]
        if asked == "versions":
            return reply(200, numbers[:500][int(query.get("offset", 0)) :])
        if (number := live[-1] if asked == "latest" else int(asked)) in numbers:
            return reply(200, {"version": number, "id": number, "schema": order(1).text})
        return reply(404, {"error_code": 40402, "message": "no such version"})

    store = apicurio(versions)._store
    assert store.versions("orders") == live
    assert store.versions("orders", deleted=True) == sorted(live + soft_deleted)


def light(field=(), enum=()):
    colour = {"type": "enum", "name": "Colour", "symbols": ["RED"], **dict(enum)}
    fields = [{"name": "colour", "type": ["null", colour], **dict(field)}]
    return Avro({"type": "record", "name": "Light", "fields": fields})


@pytest.fixture
def loose(apicurio):
    def as_the_first(handler, path, query):
        if handler.command == "POST":
            handler.body = json.dumps({"schema": light().text}).encode()

    return apicurio(as_the_first)


@pytest.mark.parametrize(
    "changed", [light(field={"aliases": ["color"]}), light(enum={"default": "RED"})]
)
def test_a_change_that_it_overlooks_is_not_taken_for_registered(loose, changed):
    schema_id = loose.register("s", light())
    assert loose.lookup("s", changed) is None
    with pytest.raises(SchemaError, match="added no version"):
        loose.register("s", changed)
    data = Serializer(loose, changed, subject="s", use_latest=True)({"colour": "RED"})
    assert data[1:5] == schema_id.to_bytes(4)


def test_another_doc_gets_the_version_that_it_has(loose):
    schema_id, documented = loose.register("s", light()), light(field={"doc": "as shown"})
    assert loose.register("s", documented) == loose.lookup("s", documented).id == schema_id
