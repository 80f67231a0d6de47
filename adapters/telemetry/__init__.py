"""OpenTelemetry's traces and metrics. Only `stock.py` can be imported without its API."""
