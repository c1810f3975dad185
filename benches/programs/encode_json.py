"""Encodes the same records as JSON over and over: a fixed amount of work, of about two seconds."""

import json

ROUNDS = 1000
RECORDS = [
    {"id": number, "name": f"item {number}", "score": number / 7, "tags": ["new", "blue", number % 10]}
    for number in range(1000)
]

for _ in range(ROUNDS):
    json.dumps(RECORDS)
