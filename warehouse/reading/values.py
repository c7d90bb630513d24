"""What a cell that is not a plain number may be: a formatted number, a date, a token or a word."""

import re

import polars as pl

BLANKS = " \t\n\r\v\f\0\x85\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"

# Missing in any column. `NA` is too, unless it stands among codes.
MISSING = frozenset(
    {"?", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "<null>", "<NA>", "\\N", "#N/A"}
    | {"N/a", "NAN", "Null", "(null)", "[NULL]"}
    | {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
# Missing among numbers or dates, in any case. Among words they are words.
_MISSING_VALUES = frozenset(
    {token.lower() for token in MISSING}
    | {"none", "nil", "nat", "n.a.", "missing", "unknown", "-nan", "-", "--", "–", "—", ".", ".."}
)

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|INR|Rs\.?)"
_UNIT = r"(?:%|\p{Sc}|°?\p{L}{1,8}[23]?(?:/\p{L}{1,4}[23]?)?|°)"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_DIGITS = rf"[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?{_EXPONENT}"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4}
_ZONES |= {"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = (
    r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    rf" ?(?<half>[ap]m)? ?(?<zone>{'|'.join(_ZONES)})?"
    r"(?:(?<sign>[+-])(?<zone_hour>[01]?[0-9]):?(?<zone_minute>[0-9]{2})?)?"
)
_MOMENT = (
    rf"^(?:{_WEEKDAY},? )?(?:(?<a>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?"
    rf"(?<mark>[-/. ]|\. )(?<b>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?:[-/. ]|[,.] )"
    rf"(?<c>[0-9]{{1,4}})(?:$|[t:]|,? +))?(?:{_CLOCK})?$"
)
_NIL = r"(\p{Sc}) *-$|- *(\p{Sc})$"  # An accountant's zero.
_MAY_BE_VALUE = rf"^(?:{_NIL}|\W*(?:{_CURRENCY}\W*)?\d|(?i:{_MONTH}|{_WEEKDAY})\W.*\d)"
_VALUE = re.compile(
    rf"[^\w#]{{0,3}}\d[\d\W]*(?:[eEtT][\d\W]+)?"
    rf"(?:[ap]m ?)?(?:(?:{'|'.join(_ZONES)})[-+\d:]*)?\W*"
    rf"|(?:\d{{1,2}}\W|{_WEEKDAY}\W+)?{_MONTH}\W+\d[\d\W]*|[+-]?inf(?:inity)?",
    re.I,
)

NUMBER_FORMS = ("number", ".", ",", "either mark", "grouped")
DATE_FORMS = ("date", "dmy", "mdy", "either order")
_PARSED = dict.fromkeys(("form", "unit"), pl.String) | dict.fromkeys(".,", pl.Float64)
_ORDERS = dict.fromkeys(("dmy", "mdy", "ymd"), pl.Datetime("us"))


def looks_like_value(cell: str) -> bool:
    """A quick, loose test for a number, date or time, for telling names from data."""
    return len(cell) < 64 and _VALUE.fullmatch(cell) is not None


def is_missing_token(cell: str) -> bool:
    return cell.lower() in _MISSING_VALUES


def is_word(cell: str) -> bool:
    return bool(cell) and not looks_like_value(cell) and not is_missing_token(cell)


def parse(texts: pl.Series) -> pl.DataFrame:
    """Each text's form and unit, and its value under each decimal mark and each order of dates.

    A convention only settles what is ambiguous: 1,5 is one and a half under either mark.
    """
    text = pl.col("text")
    frame = pl.DataFrame({"text": texts}).with_row_index("at")
    frame = frame.filter(text.str.len_bytes() <= 64)
    lower = text.str.to_lowercase()
    special = frame.filter(text.str.len_bytes() <= 9).select(
        "at",
        form=pl.when(lower.is_in(list(_MISSING_VALUES)))
        .then(pl.lit("token"))
        .when(lower.str.contains(r"^[+-]?(inf|infinity|∞)$"))
        .then(pl.lit("infinite")),
    )
    found = [
        pl.DataFrame(schema={"at": pl.UInt32(), **_PARSED, **_ORDERS}),
        special.drop_nulls("form"),
    ]
    if (frame := frame.filter(text.str.contains(_MAY_BE_VALUE))).height:
        tidy = text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
        frame = frame.with_columns(tidy.str.replace(f"^(?:{_NIL})", "${1}${2}0"))
        is_dated = text.str.contains(
            rf"(?i)[0-9]:[0-9]|[0-9][-/.][0-9]+[-/.][0-9]|{_MONTH}|^[0-9]{{4}}-[0-9]{{2}}$"
        )
        if (dated := frame.filter(is_dated)).height:
            found.append(moments := _moments(dated))
            frame = frame.join(moments, on="at", how="anti")
        found.append(_numbers(frame))
    everything = pl.DataFrame({"at": pl.int_range(len(texts), dtype=pl.UInt32, eager=True)})
    parsed = everything.join(pl.concat(found, how="diagonal"), "at", "left", maintain_order="left")
    word = (
        pl.when(pl.lit(texts).str.contains(r"^[0-9]+([.,][0-9]+){2,}$"))
        .then(pl.lit("groups"))  # Digits in groups that are not thousands, such as 104,215,40.
        .when(pl.lit(texts).str.contains("^([0-9]+[A-Za-z]+[0-9]|[A-Za-z]+[0-9])[0-9A-Za-z]*$"))
        .then(pl.lit("code"))
        .otherwise(pl.lit("word"))
    )
    return parsed.drop("at").with_columns(
        pl.col("form").fill_null(word), pl.col("unit").fill_null("")
    )


def _numbers(frame: pl.DataFrame) -> pl.DataFrame:
    text, digits = pl.col("text"), pl.col("digits")
    core = f"[+-]? ?(?:{_CURRENCY} ?[+-]?)?{_DIGITS} ?{_UNIT}?"
    frame = frame.filter(text.str.contains(rf"^(?:{core}-?|{_CURRENCY}? ?\({core}\))$"))
    if frame.is_empty():
        return frame.select("at")

    def value(mark: str, group: str) -> pl.Expr:
        grouped = (
            rf"[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
        )
        grouped = grouped if group == "," else grouped.partition("|")[0]
        is_valid = digits.str.contains(f"^(?:{grouped}|[0-9]*)(?:[{mark}][0-9]*)?{_EXPONENT}$")
        bare = digits.str.replace_many([group, "'", " ", mark], ["", "", "", "."])
        sign = pl.when(text.str.contains(r"^[^0-9]*[-(]|-$")).then(-1).otherwise(1)
        return pl.when(is_valid).then(bare.cast(pl.Float64, strict=False) * sign)

    point, comma = pl.col("point"), pl.col("comma")
    return (
        frame.with_columns(text.str.replace("Rs.", "Rs", literal=True))
        .with_columns(digits=text.str.extract(_DIGITS, 0))
        .with_columns(point=value(".", ","), comma=value(",", "."))
        .filter(point.is_not_null() | comma.is_not_null())
        .select(
            "at",
            pl.coalesce(point, comma).alias("."),
            pl.coalesce(comma, point).alias(","),
            form=pl.when(pl.coalesce(point, comma).is_infinite())
            .then(pl.lit("infinite"))
            .when(comma.is_null())
            .then(pl.lit("."))
            .when(point.is_null())
            .then(pl.lit(","))
            .when(point == comma)
            .then(pl.lit("number"))
            .otherwise(pl.lit("either mark")),
            unit=text.str.replace(_DIGITS, "").str.replace_all(r"[ ()+-]", ""),
        )
    )


def _moments(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    iso = text.str.replace("T", " ", literal=True).str.strip_suffix("Z")
    padded = pl.when(text.str.len_bytes() == 7).then(iso + "-01").otherwise(iso)
    full = pl.when(text.str.len_bytes() <= 10).then(padded + " 00:00:00").otherwise(iso)
    is_iso = text.str.contains(r"^[12][0-9]{3}-[0-9]{2}(-[0-9]{2}([T ][0-9:.]{8,}Z?)?)?$")
    moment = full.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    found = frame.filter(is_iso).select("at", dmy=moment)
    found = found.with_columns(mdy="dmy", ymd="dmy", form=pl.lit("date"))
    if (others := frame.filter(~is_iso)).height:
        found = pl.concat([found, _written_moments(others)])
    return found.drop_nulls("dmy")


def _written_moments(frame: pl.DataFrame) -> pl.DataFrame:
    """Dates and times as people write them. A time alone falls on the first day of 1970."""
    text = pl.col("text").str.to_lowercase()
    text = text.str.replace(f"^({_MONTH})[- ]([12][0-9]{{3}})$", "1 ${1} ${2}")
    text = text.str.replace(f"^([0-9]{{2}})({_MONTH})([0-9]{{2}})", "${1} ${2} ${3}")  # Stata, SAS
    text = text.str.replace(  # C's ctime, which has the year last.
        f"^{_WEEKDAY} ({_MONTH}) +([0-9]+) (.+) ([0-9]{{4}})$", "${1} ${2} ${4} ${3}"
    )
    parts = frame.select("at", text.str.extract_groups(_MOMENT))
    parts = parts.unnest("text").filter(pl.col("a").is_not_null() | pl.col("hour").is_not_null())
    a, b, c, hour = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("hour").cast(pl.Int64)

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    def day(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        century = (
            pl.when(year.str.len_bytes() == 4)
            .then(pl.lit(""))
            .when(year < "40")
            .then(pl.lit("20"))
            .otherwise(pl.lit("19"))
        )
        month = month.str.head(3).replace(_MONTHS, [str(n) for n in range(1, 13)])
        written = pl.concat_str(century + year, month, day, separator="-")
        valid = pl.when(year.str.len_bytes().is_in([2, 4])).then(written)
        return valid.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))

    half = pl.col("half")
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "pm") * 12)
    east = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    zone = east * (number("zone_hour") * 60 + number("zone_minute"))
    zone += pl.col("zone").replace_strict(_ZONES, default=0) * 60
    seconds = (hours.fill_null(0) * 60 + number("minute") - zone) * 60 + number("second")
    clock = pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))
    fixed = (
        pl.when(a.is_null())
        .then(pl.datetime(1970, 1, 1))
        .when(a.str.len_bytes() == 4)
        .then(day(a, b, c))
    )
    # 1.2.10 is a version, and 3 4 12 is no date either.
    is_date = (pl.col("mark").is_in(["/"]) | (a + b).str.contains("[a-z]")) | (
        pl.col("mark") != " "
    ) & ((a + b + c).str.len_bytes() >= 6)
    dmy, mdy = pl.col("dmy"), pl.col("mdy")
    return (
        parts.filter(a.is_null() | is_date, hours.fill_null(0) < 24, number("minute") < 60)
        .with_columns(
            dmy=pl.coalesce(fixed, day(c, b, a)) + clock,
            mdy=pl.coalesce(fixed, day(c, a, b)) + clock,
            ymd=pl.when(c.str.len_bytes() == 2).then(day(a, b, c)) + clock,
        )
        .select(
            "at",
            dmy=pl.coalesce(dmy, mdy),
            mdy=pl.coalesce(mdy, dmy),
            ymd=pl.coalesce("ymd", dmy, mdy),
            form=pl.when(a.is_null())
            .then(pl.lit("time"))
            .when((dmy == mdy) | (a + b).str.contains("[a-z]"))
            .then(pl.lit("date"))
            .when(mdy.is_null())
            .then(pl.lit("dmy"))
            .when(dmy.is_null())
            .then(pl.lit("mdy"))
            .otherwise(pl.lit("either order")),
        )
    )
