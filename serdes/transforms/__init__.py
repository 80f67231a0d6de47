"""Hooks that change a message's fields or its body after it is serialized, and change them back.

A transform always works on a finished body, in the schema that wrote it. So classes, `forward`
and resolution need know nothing of transforms, and none of them can bypass one.
"""
