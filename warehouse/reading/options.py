"""What a user may say about a file, in place of what the reader would decide."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

_DELIMITER_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
}


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


# TOML users write `target = 0` and `missing = [-999]`.
Text = Annotated[str, BeforeValidator(_number_as_text)]
Order = Literal["dmy", "mdy", "ymd"]


class ReadOptions(BaseModel):
    """Overrides. A column is given by name or by position: 0 is the first and -1 the last."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    target: Text | None = None
    delimiter: str | None = None
    header: bool | None = None
    encoding: str | None = None
    skip: int | None = Field(default=None, ge=0)
    names: tuple[Text, ...] = ()
    multiline: bool | None = None
    sheet: Text | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Order | None = None
    missing: tuple[Text, ...] = ()
    numeric: tuple[Text, ...] = ()
    nominal: tuple[Text, ...] = ()
    ignore: tuple[Text, ...] = ()
    verbatim: tuple[Text, ...] = ()
    labels: dict[Text, Text] = {}
    max_rejected: float = Field(default=0.05, ge=0, le=1)

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        if given is None:
            return None
        delimiter = _DELIMITER_NAMES.get(given, given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
            raise ValueError("must be one ASCII character, or comma, semicolon, tab, pipe or space")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str | None) -> str | None:
        try:
            "a".encode(given or "utf-8")
        except (LookupError, UnicodeError):
            raise ValueError(f"{given!r} is not a text encoding; try utf-8 or cp1252") from None
        return given

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len(set(self.names)) < len(self.names):
            raise ValueError("names has the same name twice")
        return self

    def over(self, earlier: "ReadOptions") -> "ReadOptions":
        """These options, with `earlier` ones wherever these say nothing."""
        given = self.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)
        kept = earlier.model_dump(include=set(ReadOptions.model_fields))
        recast = {*self.numeric, *self.nominal, *self.ignore}
        for kind in ("numeric", "nominal", "ignore"):
            still = [column for column in kept[kind] if column not in recast]
            given[kind] = (*still, *getattr(self, kind))
        if self.target not in (None, earlier.target):
            kept["labels"] = {}
        return ReadOptions(**kept | given)
