"""Subjects that name their context, as `:.staging:orders` does. The default context is `.`."""

from dataclasses import replace

from wiretag.registry_client.store import Document


def split(subject: str, context: str) -> tuple[str, str]:
    """The context that `subject` names, or else `context`, and the plain subject."""
    if not subject.startswith(":."):
        return context, subject
    named, _, plain = subject[1:].partition(":")
    return named, plain


def qualify(subject: str, context: str) -> str:
    return subject if subject.startswith(":.") else f":{context}:{subject}"


def exported(document: Document, context: str) -> Document:
    """A document of `context`, with references that mean the same in any other."""
    references = (
        replace(each, subject=qualify(each.subject, context)) for each in document.references
    )
    return replace(document, references=tuple(references))
