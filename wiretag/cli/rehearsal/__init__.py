"""The parts of `wiretag rehearse`."""
