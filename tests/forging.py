"""Editing evidence and covering the edit, from the manual's account of the format alone."""

import hashlib
import json
from pathlib import Path


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def ledger_of(folder):
    return [json.loads(line) for line in Path(folder, "ledger.jsonl").read_text().splitlines()]


def write_ledger(folder, lines, *, reseal=True):
    seal, written = "", []
    for line in lines:
        body = json.dumps({key: value for key, value in line.items() if key != "seal"})[:-1]
        seal = sha256((seal + body).encode()) if reseal else line["seal"]
        written.append(f'{body}, "seal": "{seal}"}}\n')
    Path(folder, "ledger.jsonl").write_text("".join(written))
