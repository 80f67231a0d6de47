"""Avro IDL, compiled to the JSON that Java's compiler gives.

The grammar needs one token of look-ahead, so it is parsed by hand, and Avro needs no extra.
"""
