"""How often each library reads a short table right, saved in the code page that Excel uses for its language.

pip install chardet chardetng-py charset-normalizer faust-cchardet
python -m experiments.code_pages
"""

from collections import Counter

NAMES = {
    "cp1252": "José,Müller,François,Søren,Björn,João,Zoë,Núñez,Renée,Åsa,Jürgen,Chloé,Inês,Mäkinen,André,Noël,"
    "Niccolò,Weiß,Peña,Hélène,Anaïs,Gonçalo,Sébastien,María,Þóra,it’s,“good”,5 €",
    "cp1250": "Łukasz Wałęsa,Dvořák,Šimon,Małgorzata,Győző,Jiří Černý",
    "cp1251": "Иван Петров,Ольга,Дмитрий,Олена",
    "cp1253": "Γιώργος,Ελένη",
    "cp1254": "Ayşe Yılmaz,Çağrı",
    "cp1255": "דוד כהן",
    "cp1256": "محمد علي",
    "cp932": "田中さん,山田太郎",
    "gbk": "张伟,王小明",
    "cp949": "김민준,이서연",
}
ROWS = (1, 10, 200)


def table(name, rows):
    lines = [f"q{row},{name if row % 2 == 0 else 'gpt-4o'},{row % 5 + 1}" for row in range(rows)]
    return "\r\n".join(["item,rater,score", *lines, ""])


def libraries():
    import cchardet
    import chardet
    import chardetng_py
    import charset_normalizer

    return {
        "chardet": lambda data: chardet.detect(data)["encoding"],
        "chardetng-py": chardetng_py.detect,
        "charset-normalizer": lambda data: charset_normalizer.detect(data)["encoding"],
        "faust-cchardet": lambda data: cchardet.detect(data)["encoding"],
    }


def main():
    for library, detect in libraries().items():
        right, tried = Counter(), Counter()
        for encoding, names in NAMES.items():
            group = "Western" if encoding == "cp1252" else "other"
            for text in (table(name, rows) for name in names.split(",") for rows in ROWS):
                data = text.encode(encoding)
                tried[group] += 1
                right[group] += data.decode(detect(data) or "ascii", "replace") == text
        print(f"{library:<20}", *(f"{group}: {right[group]} of {tried[group]}  " for group in tried))


if __name__ == "__main__":
    main()
