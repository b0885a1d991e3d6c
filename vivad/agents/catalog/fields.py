"""What the entries of every catalog are made of."""

from typing import Annotated

from msgspec import Meta, Struct

IN_WORDS: dict[str, str] = {}  # what each pattern asks for


def _like(pattern: str, words: str) -> Meta:
    IN_WORDS[pattern] = words
    return Meta(pattern=pattern)


# A name may become a folder's name, and no argument or variable can hold a NUL.
Name = Annotated[str, _like(r"^\w[\w.:@+-]{0,63}\Z", "a name of letters, digits and `_.:@+-`, up to 64 characters")]
Text = Annotated[str, _like(r"^[^\x00]*\Z", "text without NUL")]
Word = Annotated[str, _like(r"^[^\x00]+\Z", "text that is not empty and has no NUL")]
Variable = Annotated[str, _like(r"^[A-Za-z_][A-Za-z0-9_]*\Z", "a variable's name")]
FullPath = Annotated[str, _like(r"^~?/[^\x00]*\Z", "a path that starts with / or ~/")]
InnerPath = Annotated[str, _like(r"^(?!/|[./]+\Z|.*(\.\.|\*\*))[^\x00]+\Z", "a path inside the folder, without **")]
Url = Annotated[str, _like(r"^https?://\S+\Z", "an http or https URL")]
Usd = Annotated[float, Meta(ge=0, le=1e9)]


class CatalogRecord(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt field is refused, since passing over it would quietly change what runs."""
