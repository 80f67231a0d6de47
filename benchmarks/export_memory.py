"""The peak memory of `wiretag export`, from Kafka to Parquet. Needs Linux and a container engine.

python -m benchmarks.export_memory
"""

import re
import subprocess
import sys
from tempfile import TemporaryDirectory

from benchmarks.dump_memory import MEASURED
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from tests.services.containers import Kafka
from wiretag import Avro, Registry, Serializer
from wiretag.adapters.kafka import EventProducer

SIZES = (100_000, 1_000_000)


def peak_megabytes(broker: Kafka, workload: str, folder: str) -> list[float]:
    topic, registry = broker.create_topic(), f"sqlite:///{folder}/registry.db"
    serialize = Serializer(Registry(registry), Avro.load(WORKLOADS / f"{workload}_v1.avsc"))
    with EventProducer({"bootstrap.servers": broker.bootstrap}, serialize) as producer:
        for _ in range(max(SIZES)):
            producer.publish(topic, VALUES[workload])
    command = [sys.executable, "-c", MEASURED, "export", topic, f"{folder}/out.parquet", "--force"]
    command += ["--kafka", broker.bootstrap, "--registry", registry]
    peaks = []
    for count in SIZES:
        done = subprocess.run([*command, "--count", str(count)], capture_output=True, text=True)
        assert f"Exported {count:,} messages" in done.stderr, done.stderr
        peaks.append(int(re.search(r"VmHWM:\s*(\d+)", done.stdout)[1]) * 1024 / 1e6)
    return peaks


def print_peaks(broker: Kafka) -> None:
    print(f"| Peak MB | {' | '.join(f'{count:,} messages' for count in SIZES)} |")
    print("|---|" + "--:|" * len(SIZES))
    with TemporaryDirectory() as folder:
        for workload in "person", "order":
            cells = " | ".join(f"{peak:.0f}" for peak in peak_megabytes(broker, workload, folder))
            print(f"| {workload} | {cells} |", flush=True)


if __name__ == "__main__":
    with Kafka() as kafka:
        print_peaks(kafka)
