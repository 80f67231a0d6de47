"""Serializers and deserializers, the schema formats, and compatibility checks. No network I/O."""

if __name__ == "serdes":
    raise ImportError(
        "import this folder as wiretag.serdes. Under a second name, each of its classes "
        "would exist twice."
    )
