"""From the user's own shape to ours: column names, wide tables, and who is human."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from judge_audit.errors import InputError, listing, option
from judge_audit.progress import notice
from judge_audit.tables import schemas
from judge_audit.tables.load import blanks
from judge_audit.tables.schemas import Schema
from judge_audit.tables.sheet import Sheet, quoted, simplified
from judge_audit.tables.source import Table, as_list, matches
from judge_audit.tables.text import SPACES, as_series, as_text, encode, repeated
from judge_audit.tables.text_ids import NAMING_TEXTS, ids_from_texts, numbered
from judge_audit.tables.wide import lengthen, without_blank_labels

OURS = {name for schema in schemas.TABLES.values() for name in schema.names}
_SHARED = ("item", "pair", "domain")
"""A command's tables all get its options. These columns are in several, and only some may need renaming."""
_ID = re.compile(r"(?!source.?id)(.*[ _.-])?(id|uid|uuid|key|index|idx)|(?-i:.*[a-z](Id|ID))", re.I)
_UNNAMED = re.compile(r"|Unnamed: \d+")


def wanted_headers(table: Table, schema: Schema) -> set[str]:
    """The names by which the header row is known."""
    theirs = [name for names in table.columns.values() for name in as_list(names)]
    texts = NAMING_TEXTS.get(schema.names[0], ())
    return {simplified(name) for name in [*(c.name for c in schema.columns if c.required), *texts, *theirs]}


def texts_beside(schema: Schema) -> tuple[str, ...]:
    """The texts that a table of judgments may hold in place of ids."""
    return {"ratings": NAMING_TEXTS["item"], "verdicts": NAMING_TEXTS["pair"]}.get(schema.name, ())


def shape(sheet: Sheet, table: Table, schema: Schema) -> Sheet:
    """Give a sheet our column names, in long form, with every required column."""
    found = [name for name in map(header_text, sheet.frame.columns) if name]
    sheet = _with_ids(_rename(sheet, table, schema), table, schema)
    is_wide = bool(table.wide and schema.value and schema.value not in sheet.frame)
    if schema.name == "ratings" and "item" in sheet.frame and sheet.items is None:
        sheet = _with_items(sheet, table, is_wide)
    if is_wide:
        assert table.wide and schema.value
        sheet = lengthen(sheet, table.wide, schema, schema.value, lambda name: _is_named_human(name, table))
    frame = sheet.frame.drop(columns="") if "" in sheet.frame else sheet.frame
    for name, value in table.fill.items():
        if name in schema.names and name not in frame:
            text = str(value).replace("{file}", Path(str(sheet.path or sheet.name).removesuffix(".gz")).stem)
            frame[name] = as_series(repeated(text, len(frame)), frame.index)
    implied = [c.name for c in schema.columns if c.implied_by and {*c.implied_by} <= {*frame}]
    if missing := [c.name for c in schema.columns if c.required and c.name not in [*frame, *implied]]:
        raise InputError(f"{sheet.name}: {_advice(missing, found, schema)}")
    return replace(sheet, frame=frame)


def check_settings(parts: Sequence[tuple[Sheet, Table]], schema: Schema) -> None:
    """Refuse a setting that nothing answers to, since a slip of the keyboard would pass for success."""
    headers = list(dict.fromkeys(header_text(name) for sheet, _ in parts for name in sheet.frame.columns))
    found = listing((quoted(name) for name in headers if name), 30)
    present = {simplified(name) for name in headers}
    for sheet, table in parts:
        if unknown := [name for name in (*table.columns, *table.fill) if name not in {*OURS, *schema.names}]:
            raise InputError(
                f"{unknown[0]!r} is not one of our columns. Ours comes first, as in item=id. "
                f"Those of {schema.name} are: {listing(schema.names, 30)}."
            )
        if table.wide and schema.value:
            require_columns_to_ignore(as_list(table.ignore), [*headers, *(n for s, _ in parts for n in s.left_out)])
        for ours, theirs in table.columns.items():
            names = [*as_list(theirs), *([ours] if ours in _SHARED else [])]
            if ours in schema.names and not present.intersection(map(simplified, names)):
                raise InputError(f"{sheet.name} has no column {names[0]!r} to read as {ours}. Found: {found}.")


def require_columns_to_ignore(patterns: Sequence[str], headers: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(matches(name, pattern) for name in headers):
            found = listing((quoted(name) for name in dict.fromkeys(headers) if name), 30)
            raise InputError(f"{option('ignore', pattern)} names no column. Found: {found}.")


def mark_humans(parts: Sequence[tuple[Sheet, Table]]) -> list[Sheet]:
    """Put the raters that `humans` names on the human panel."""
    raters: dict[str, None] = {}
    sheets, unmatched = [], {name: True for _, table in parts for name in as_list(table.humans)}
    for sheet, table in parts:
        if patterns := as_list(table.humans):
            codes, labels = encode(sheet.frame["rater"])
            names = [(label or "").strip(SPACES) for label in labels.to_pylist()]
            raters |= dict.fromkeys(names)
            human = np.zeros(len(names), bool)
            for pattern in patterns:
                whole_file = _names_file(pattern, sheet.path)
                chosen = [whole_file or matches(name, pattern) for name in names]
                unmatched[pattern] &= not any(chosen)
                human |= np.array(chosen, bool)
            given = as_text(sheet.frame["panel"]) if "panel" in sheet.frame else repeated("llm", len(codes))
            panel = as_series(given, sheet.frame.index).mask(human[codes], "human")
            sheet = replace(sheet, frame=sheet.frame.assign(panel=panel))
        sheets.append(without_blank_labels(sheet))
    if lost := [pattern for pattern in unmatched if unmatched[pattern]]:
        raise InputError(
            f"{option('humans', lost[0], 'human')} names no rater or file. Give the option once for each. "
            f"Raters: {listing(map(quoted, raters), 30)}."
        )
    return sheets


def header_text(name: object) -> str:
    text = ("_".join(map(str, name)) if isinstance(name, tuple) else str(name)).strip(SPACES)
    return "" if _UNNAMED.fullmatch(text) else text


def _with_ids(sheet: Sheet, table: Table, schema: Schema) -> Sheet:
    """Make ids from the texts, unless a column looks as if it held ids: the user may have forgotten to name it."""
    key = schema.names[0]
    if schema.name not in schemas.TABLES or key not in NAMING_TEXTS or key in (*sheet.frame, *table.fill):
        return sheet
    if any(name not in schema.names and _ID.fullmatch(str(name)) for name in sheet.frame) or key in (table.wide or ""):
        return sheet
    headers = {simplified(name): name for name in sheet.frame}
    spellings = {ours: [*as_list(table.columns.get(ours, ())), ours] for ours in NAMING_TEXTS[key]}
    theirs = {ours: [headers[n] for n in map(simplified, names) if n in headers] for ours, names in spellings.items()}
    texts = pd.DataFrame({ours: sheet.frame[names[0]] for ours, names in theirs.items() if names})
    if not {*NAMING_TEXTS[key]} - {"source", "system"} <= {*texts} or (table.wide and schema.value and "" in headers):
        return sheet
    notice(f"{sheet.name} has no ids, so each {key}'s is made from its {listing(texts)}.", logging.INFO)
    ids = ids_from_texts(texts, key)
    if not schema.value:
        return replace(sheet, frame=sheet.frame.assign(**{key: numbered(ids)})[[key, *sheet.frame]])
    items = texts.assign(item=ids).drop_duplicates("item") if key == "item" else None
    return replace(sheet, frame=sheet.frame.assign(**{key: ids}), items=items)


def _with_items(sheet: Sheet, table: Table, is_wide: bool) -> Sheet:
    """Take the texts beside the scores as the items. In long form they must be named, as `output` may be a reply."""
    headers, found = {simplified(name): name for name in sheet.frame}, {}
    for ours in schemas.ITEMS.names[1:]:
        spellings = [*as_list(table.columns.get(ours, ())), *[ours] * is_wide]
        if theirs := [headers[name] for name in map(simplified, spellings) if name in headers]:
            found[ours] = theirs[0]
    if not found:
        return sheet
    described = {ours: sheet.frame[theirs] for ours, theirs in found.items()}
    items = pd.DataFrame({"item": sheet.frame["item"], **described}).groupby("item", as_index=False, sort=False).first()
    renamed = [theirs for ours, theirs in found.items() if theirs != ours and theirs not in schemas.RATINGS.names]
    facts = {ours: cells for ours, cells in described.items() if ours in schemas.ITEM_FACTS}
    return replace(
        sheet, frame=sheet.frame.drop(columns=renamed).assign(**facts), items=items if "output" in found else None
    )


def _is_named_human(header: str, table: Table) -> bool:
    return header.casefold() in (name.strip().casefold() for name in as_list(table.humans))


def _names_file(name: str, path: Path | None) -> bool:
    return path is not None and (name == path.name or Path(name).absolute() == path.absolute())


def _rename(sheet: Sheet, table: Table, schema: Schema) -> Sheet:
    headers = [header_text(name) for name in sheet.frame.columns]
    ignored = as_list(table.ignore)
    kept = [i for i, name in enumerate(headers) if not any(matches(name, pattern) for pattern in ignored)]
    positions: dict[str, list[int]] = {}
    for i in kept:
        positions.setdefault(simplified(headers[i]), []).append(i)
    mapped = {ours: as_list(theirs) for ours, theirs in table.columns.items() if ours in schema.names}
    claimed = {simplified(name) for names in mapped.values() for name in names}
    chosen = {}
    for ours in schema.names:
        names = [*mapped.get(ours, ()), *([] if simplified(ours) in claimed else [ours])]
        if name := next((name for name in names if simplified(name) in positions), None):
            rivals = positions[simplified(name)]
            if len(exact := [i for i in rivals if headers[i] == name] or rivals) > 1 or (
                len(rivals) > 1 and ours not in mapped
            ):
                raise InputError(
                    f"{sheet.name} has {len(rivals)} columns that could be {ours}: "
                    f"{listing(quoted(headers[i]) for i in rivals)}. Rename or remove all but one."
                )
            chosen[ours] = exact[0]
    columns, taken = dict(chosen), Counter(schema.names)
    for i in sorted(set(kept) - set(chosen.values())):
        taken[name := headers[i]] += 1
        if taken[name] > 1 and name and table.wide and schema.value and schema.value not in chosen:
            raise InputError(f"{sheet.name} has two columns {quoted(name)}. Rename or remove one.")
        if name or ("" not in columns and not blanks(sheet.frame.iloc[:, i]).all()):
            columns[f"{name} ({taken[name]})" if taken[name] > 1 and name else name] = i
    order = sorted(columns, key=columns.__getitem__)
    frame = sheet.frame
    if [columns[name] for name in order] != list(range(len(headers))):
        frame = frame.iloc[:, [columns[name] for name in order]]
    return replace(sheet, frame=frame.set_axis(order, axis=1), headers={n: headers[i] for n, i in chosen.items()})


def _advice(missing: list[str], found: list[str], schema: Schema) -> str:
    advice = (
        f"no column for {listing(missing)}, which a table of {schema.name} needs. "
        f"Found: {listing(map(quoted, found), 30) or 'none'}. "
        f"Name yours with {option('columns', {missing[0]: 'NAME'}, 'column')}"
    )
    ids = [name for name in missing if name != schema.value]
    if schema.value in missing and ids:
        across = next((name for name in ("rater", "backbone") if name in ids), ids[-1])
        advice += f" or, if each {across} has a column of its own, pass {option('wide', across)}"
    elif ids and ids[0] in ("rater", "backbone", "model"):
        advice += f" or, if the whole file has one {ids[0]}, pass {option('fill', {ids[0]: 'NAME'})}"
    return f"{advice}. In Python, these are settings of Table."
