"""A broker that keeps each stream in a file. Run this module to use the commands with it.

It is all that a new broker adds: a module, and a row in the table.
"""

import pickle
from pathlib import Path

from wiretag.adapters.tools.broker import RawMessage
from wiretag.adapters.tools.catalog import BROKERS, BrokerEntry, BrokerOption
from wiretag.adapters.tools.redrive import DeadLetterInfo

ROW = BrokerEntry(
    "tests.cli.folder_broker",
    connecting=(BrokerOption("folder", "--folder", "text", "The streams' folder.", "PATH"),),
    reading=(
        BrokerOption("skip", "--skip", "count", "skip N lines.", "N", commands=("tail", "export")),
    ),
    metadata=("file", "number"),
)


def open_broker(options, note):
    return FolderBroker(Path(options["folder"]))


class FolderBroker:
    has_topics = True

    def __init__(self, folder):
        self.folder, self.description = folder, f"the folder {folder.name}"

    def read(self, name, request):
        yield self._stored(name)[request.options.get("skip", 0) :][: request.count]

    def with_schema(self, message, schema, *, is_new):
        return message

    def check(self, message):
        pass

    def find(self, name):
        pass

    def send(self, name, messages):
        stored = [tuple(each[:3]) for each in (*self._stored(name), *messages)]
        (self.folder / name).write_bytes(pickle.dumps(stored))

    def redrive(self, name, request):
        for each in self._stored(name):
            letter = DeadLetterInfo.from_headers(each.headers, "file", each.position, each.key)
            if (outcome := request.decide(letter)).destination:
                self.send(outcome.destination, [each])
            yield [outcome]

    def rehearse(self, scenario):
        versions = scenario.versions
        sent = {
            each.key: versions[each.version].serializer(each.value)
            for publications in scenario.rounds
            for each in publications
        }
        return {
            label: {key: version.deserializer.read(data) for key, data in sent.items()}
            for label, version in versions.items()
        }

    def close(self):
        pass

    def _stored(self, name):
        path = self.folder / name
        stored = pickle.loads(path.read_bytes()) if path.exists() else []
        return [RawMessage(*each, {"file": name, "number": n}) for n, each in enumerate(stored)]


if __name__ == "__main__":
    BROKERS["Folder"] = ROW
    from wiretag.cli import main

    main()
