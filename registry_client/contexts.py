"""Parses and builds context-qualified subjects, such as `:.staging:orders`.

A context is Confluent's namespace for subjects and ids. The default context is `.`.
"""

from dataclasses import replace

from wiretag.registry_client.store import SchemaDocument


def split(subject: str, context: str) -> tuple[str, str]:
    """The subject's context (`context` if it names none), and the subject without it."""
    if not subject.startswith(":."):
        return context, subject
    named, _, plain = subject[1:].partition(":")
    return named, plain


def qualify(subject: str, context: str) -> str:
    return subject if subject.startswith(":.") else f":{context}:{subject}"


def relative(listed: str, context: str) -> str:
    """A subject as a registry lists it, made into the name that it has from within `context`."""
    home, plain = split(listed, ".")
    return plain if home == context else qualify(plain, home)


def exported(document: SchemaDocument, context: str) -> SchemaDocument:
    """Qualify a document's references with `context`, so that they resolve from any context."""
    references = (
        replace(each, subject=qualify(each.subject, context)) for each in document.references
    )
    return replace(document, references=tuple(references))
