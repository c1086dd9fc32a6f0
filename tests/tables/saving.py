"""Small simulated tables, and the ways in which people and their programs save them."""

import csv
import gzip
import io
import json

import numpy as np
import openpyxl
import pandas as pd

SCRIPTS = ["José Müller", "田中さん", "Иван"]
WESTERN = ["José Müller", "São João", "Françoise"]
HOSTILE = ["<script>alert(1)</script>", "=1+1", "{{ x }} \"q\" 'r'"]


def simulate(names, items=24):
    """The six tables. Ids, raters, models, slices and texts are made from three names."""
    rng = np.random.default_rng(0)
    ids = ["007", "7", "NA", *names, *(f"q{i}" for i in range(items - 6))]
    quality = rng.normal(size=len(ids))
    raters = {"ana": "human", "bo": "human", names[0]: "human", names[1]: "llm", names[2]: "llm"}
    ratings = [
        (item, dimension, rater, panel, float(np.clip(np.round(2 * (3 + q + rng.normal(0, 0.7))) / 2, 1, 5)))
        for item, q in zip(ids, quality, strict=True)
        for dimension in ("fluency", names[1])
        for rater, panel in raters.items()
    ]
    ratings[3] = (*ratings[3][:4], np.nan)
    texts = [f"{names[i % 3]}, said; {'word ' * (i % 5)}\non two lines {i}" for i in range(len(ids))]
    labels = np.where(quality > 0, "a", "b")
    verdicts = [
        (pair, backbone, order, "tie" if abs(p - 0.5) < 0.02 else "a" if p > 0.5 else "b", p)
        for pair, q in zip(ids, quality, strict=True)
        for backbone in names
        for order in ("ab", "ba")
        for p in [round(1 / (1 + np.exp(-2 * q - rng.normal())), 2)]
    ]
    verdicts[1] = (*verdicts[1][:3], None, np.nan)
    models = dict(zip([*names, *"defghijk"], rng.normal(size=11), strict=True))
    return {
        "ratings": pd.DataFrame(ratings, columns=["item", "dimension", "rater", "panel", "score"]),
        "items": pd.DataFrame(
            {
                "item": ids,
                "system": np.resize(names, len(ids)),
                "output": texts,
                "topic": np.resize(names[:2], len(ids)),
            }
        ),
        "pairs": pd.DataFrame(
            {"pair": ids, "prompt": texts, "response_a": texts[::-1], "response_b": texts, "label": labels}
        ).assign(subset=np.resize(names[:2], len(ids))),
        "verdicts": pd.DataFrame(verdicts, columns=["pair", "backbone", "order", "verdict", "p_a"]),
        "responses": pd.DataFrame(
            [
                (model, item, int(ability - q > rng.logistic()))
                for model, ability in models.items()
                for item, q in zip(ids, quality, strict=True)
            ],
            columns=["model", "item", "score"],
        ),
        "battles": pd.DataFrame(
            [
                (item, model, names[0], round(1 / (1 + np.exp(rng.normal() - ability)), 2))
                for model, ability in list(models.items())[1:]
                for item in ids
            ],
            columns=["item", "model_a", "model_b", "probability"],
        ),
    }


def rows_of(frame, decimal=".", missing=""):
    def cell(value):
        if isinstance(value, float) and not np.isnan(value):
            return f"{value:g}".replace(".", decimal)
        return missing if pd.isna(value) else str(value)

    return [list(frame.columns), *([cell(value) for value in row] for row in frame.itertuples(index=False))]


def text_of(rows, separator=",", newline="\n", **dialect):
    sink = io.StringIO()
    csv.writer(sink, delimiter=separator, lineterminator=newline, **dialect).writerows(rows)
    return sink.getvalue()


def padded(rows):
    """A title, an empty column on each side, and empty rows, as a spreadsheet saves them."""
    blank = [""] * (len(rows[0]) + 2)
    body = [["", *row, ""] for row in rows]
    return [["Results, week 3", *blank[1:]], blank, *body[:3], blank, *body[3:], blank, blank]


def retyped(frame):
    """Choices in another case, and 0 or 1 as words."""
    frame = frame.copy()
    for name in {"panel", "label", "verdict", "order"} & set(frame):
        frame[name] = frame[name].str.title().replace({"Llm": "LLM", "Ab": "AB"})
    if "model" in frame:
        words = np.array([["FAIL", "Pass"], ["false", "TRUE"]])
        frame["score"] = words[np.arange(len(frame)) % 2, frame["score"]]
    return frame


def reheaded(frame):
    return frame.rename(columns=lambda name: name if name == "topic" else f" {name.upper().replace('_', ' ')} ")


def workbook(rows, title="Data"):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet(title)
    for row in rows:
        sheet.append([None if cell == "" or pd.isna(cell) else cell for cell in row])
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def records(frame):
    return json.loads(frame.to_json(orient="records"))


def plain(frame, **dialect):
    return text_of(rows_of(frame), **dialect)


WAYS = {
    "clean.csv": lambda t: plain(t).encode(),
    "semicolons.csv": lambda t: text_of(rows_of(t, decimal=","), ";").encode(),
    "quoted-commas.csv": lambda t: text_of(rows_of(t, decimal=","), quoting=csv.QUOTE_ALL).encode(),
    "sep-line.csv": lambda t: ("sep=;\n" + plain(t, separator=";")).encode(),
    "tabs.tsv": lambda t: plain(t, separator="\t").encode(),
    "tabs.csv": lambda t: plain(t, separator="\t").encode(),
    "bom.csv": lambda t: plain(t).encode("utf-8-sig"),
    "utf16.txt": lambda t: plain(t, separator="\t", newline="\r\n").encode("utf-16"),
    "utf16-be.csv": lambda t: plain(t).encode("utf-16-be"),
    "windows.csv": lambda t: text_of(rows_of(t, decimal=","), ";", "\r\n").encode("cp1252"),
    "crlf.csv": lambda t: plain(t, newline="\r\n").encode(),
    "title.csv": lambda t: ("Results, week 3\nby item\n\n" + plain(t) + "\n \n").encode(),
    "padded.csv": lambda t: text_of(padded(rows_of(t))).encode(),
    "headers.CSV": lambda t: plain(reheaded(t)).encode(),
    "words.csv": lambda t: text_of(rows_of(retyped(t), missing="N/A")).encode(),
    "index.csv": lambda t: t.to_csv().encode(),
    "packed.csv.gz": lambda t: gzip.compress(plain(t).encode()),
    "book.xlsx": lambda t: workbook(padded([list(reheaded(t)), *t.itertuples(index=False)])),
    "lines.jsonl": lambda t: "\r\n\r\n".join(map(json.dumps, records(t))).encode("utf-8-sig"),
    "list.json": lambda t: json.dumps(records(retyped(t)), indent=1, ensure_ascii=False).encode("utf-16"),
    "columns.json": lambda t: t.to_json().encode(),
    "table.parquet": lambda t: t.to_parquet(),
}


def save(frame, way, folder, name):
    path = folder / f"{name}-{way}"
    path.write_bytes(WAYS[way](frame))
    return path
