"""Plain HTTP to a registry, so that the tests see what any client would."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

JSON = "application/vnd.schemaregistry.v1+json"


class Api:
    def __init__(self, url, **headers):
        self.address = urlsplit(url).netloc
        self.headers = {"Content-Type": JSON} | headers

    def send(self, method, path, body=None):
        """The response and its bytes. A dict goes as JSON, and an iterator in chunks."""
        body = json.dumps(body) if isinstance(body, dict) else body
        with closing(HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, path, body, self.headers)
            response = connection.getresponse()
            return response, response.read()

    def __call__(self, method, path, body=None):
        response, data = self.send(method, path, body)
        assert (response.status, response.headers["Content-Type"]) == (200, JSON), data
        return json.loads(data)

    def get(self, path):
        return self("GET", path)

    def register(self, subject, schema, **more):
        return self("POST", f"/subjects/{subject}/versions", body(schema, **more))

    def refusal(self, method, path, body=None):
        """The error code, which must start with the status. Keeps the `message`."""
        response, data = self.send(method, path, body)
        answer = json.loads(data)
        assert answer.keys() == {"error_code", "message"}, answer
        assert str(answer["error_code"])[:3] == str(response.status)
        self.message = answer["message"]
        return answer["error_code"]


def body(schema, **more):
    return {"schema": getattr(schema, "text", schema), **more}


def refer(name, subject, version=1):
    return [{"name": name, "subject": subject, "version": version}]
