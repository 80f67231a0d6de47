"""How `forward` keeps the fields that a reader's schema lacks, in any format.

A *part* is a record, list or map within a value. `was` is a part as the reader got it, and `hidden`
is the data in the message that the reader did not get for it.
"""
