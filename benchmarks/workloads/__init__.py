from pathlib import Path

WORKLOADS = Path(__file__).parent
