"""All but the syntax and the bytes of a format whose fields match by name, as XML's and ASN.1's do.

Such a format describes its types in the terms of model.py, and encodes and decodes their values.
"""
