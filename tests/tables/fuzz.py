"""Seeded damage to files. `JUDGE_AUDIT_FUZZ=50 pytest -k fuzz` does fifty times as much."""

import json
import os
import random
import warnings

from judge_audit import JudgeAuditError

EFFORT = int(os.environ.get("JUDGE_AUDIT_FUZZ", "1"))
ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    1e308,
    10**400,
    float("nan"),
    float("inf"),
    "",
    " ",
    "x",
    "=1",
    "\0",
    "../x",
    [],
    {},
]
ODD += [[None], [[]], [1, "a"], {"a": None}, {"": {}}]
SPLICES = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"[", b"{", b"'", b"\\ud800", b"-", b"9" * 30]


def damage_bytes(data, rng):
    at = rng.randrange(len(data) + 1)
    end = at + rng.choice([0, 1, 1, 4, 40, len(data)])
    return data[:at] + rng.choice([b"", rng.randbytes(1), rng.randbytes(4), *SPLICES]) + data[end:]


def damage_json(value, rng):
    """Replace, remove or double one value, at any depth."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.08:
        return rng.choice(ODD)
    value = value.copy()
    key, draw = rng.choice(list(value) if isinstance(value, dict) else range(len(value))), rng.random()
    if draw < 0.08:
        del value[key]
    elif draw < 0.14 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = damage_json(value[key], rng)
    return value


def damage(path, data, rng):
    if path.suffix == ".json" and rng.random() < 0.85:
        return json.dumps(damage_json(json.loads(data), rng)).encode()
    if path.suffix == ".jsonl" and rng.random() < 0.85:
        lines = damage_json([json.loads(line) for line in data.splitlines()], rng)
        return "\n".join(map(json.dumps, lines if isinstance(lines, list) else [lines])).encode()
    return damage_bytes(data, rng)


def fuzz(files, load, rounds):
    """Damage one file at a time. `load` may succeed or raise one of our errors, and must sometimes raise."""
    load()  # sound files must load, or else every damage would be refused alike
    rng, refused = random.Random(0), 0
    for _ in range(rounds * EFFORT):
        path = rng.choice(sorted(files))
        sound = path.read_bytes()
        path.write_bytes(damage(path, sound, rng))
        try:
            with warnings.catch_warnings(action="ignore"):
                load()
        except JudgeAuditError:
            refused += 1
        path.write_bytes(sound)
    assert refused
