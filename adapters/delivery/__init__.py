"""At-least-once delivery, for any broker.

`state.ConsumerState` makes every decision, and does no I/O. A driver (`blocking`, `asynchronous`)
asks it what to do next, and has the broker's `transport.Transport` do that.
"""
