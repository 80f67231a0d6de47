"""Lossless rewriting: a reader's edits, merged with what it could not see, in any format."""
