"""The adapters' logger. It must never be given a payload, a key or a header."""

import logging

logger = logging.getLogger("wiretag.adapters")
