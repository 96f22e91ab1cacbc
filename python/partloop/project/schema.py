"""The store's tables.

`time` is in seconds since the epoch, `image` is a photo's name, and `boxes` is a JSON list.
Rows that were migrated from format 1, which kept no times, have the time of the migration.
"""

VERSION = 2

_TABLES = {
    # What there is to label.
    "categories": "id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE",
    "photos": """id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, file TEXT NOT NULL UNIQUE,
        width INTEGER NOT NULL, height INTEGER NOT NULL, fingerprint TEXT NOT NULL, credit TEXT,
        location TEXT NOT NULL""",
    "test_photos": "image TEXT PRIMARY KEY",
    "searches": """keyword TEXT PRIMARY KEY, round INTEGER NOT NULL, cursor TEXT,
        exhausted INTEGER NOT NULL""",
    "candidates": """id INTEGER PRIMARY KEY, image TEXT NOT NULL, keyword TEXT NOT NULL,
        round INTEGER NOT NULL, UNIQUE (keyword, image)""",
    "rejections": "name TEXT PRIMARY KEY, reason TEXT NOT NULL",
    # What was asked and answered.
    "tasks": "id TEXT PRIMARY KEY, kind TEXT NOT NULL, questions TEXT NOT NULL, serial INTEGER NOT NULL",
    "requests": """id INTEGER PRIMARY KEY, task TEXT NOT NULL UNIQUE REFERENCES tasks,
        total INTEGER NOT NULL, round INTEGER NOT NULL, open INTEGER NOT NULL""",
    "leases": """id INTEGER PRIMARY KEY, worker TEXT NOT NULL, task TEXT NOT NULL REFERENCES tasks,
        expires REAL NOT NULL, UNIQUE (worker, task)""",
    "responses": """id INTEGER PRIMARY KEY, task TEXT NOT NULL REFERENCES tasks, worker TEXT NOT NULL,
        action TEXT NOT NULL, answers TEXT NOT NULL, tapped TEXT NOT NULL, bought INTEGER NOT NULL,
        seconds REAL""",
    "ignored_regions": "image TEXT, category TEXT, boxes TEXT NOT NULL, PRIMARY KEY (image, category)",
    # Who answered, and what it cost. `total` is the sum that counts against the budget after that payment.
    "sessions": "id TEXT PRIMARY KEY, worker TEXT NOT NULL, state TEXT NOT NULL, details TEXT NOT NULL",
    "postings": "id TEXT PRIMARY KEY, service TEXT NOT NULL, details TEXT NOT NULL",
    "payments": """id INTEGER PRIMARY KEY, reference TEXT NOT NULL, state TEXT NOT NULL,
        cents INTEGER NOT NULL, worker TEXT NOT NULL, total INTEGER NOT NULL""",
    "bans": "worker TEXT PRIMARY KEY",
    "server": "name TEXT PRIMARY KEY, value TEXT NOT NULL",
    # What follows from the answers. `labels` and `workers` are the result of the last row of `merges`.
    "merges": "id INTEGER PRIMARY KEY, responses INTEGER NOT NULL, options TEXT NOT NULL",
    "labels": """image TEXT, category TEXT, verdict TEXT NOT NULL, prior REAL,
        PRIMARY KEY (image, category)""",
    "workers": """name TEXT PRIMARY KEY, score REAL NOT NULL, tasks INTEGER NOT NULL,
        careless INTEGER NOT NULL""",
    "predictions": """source TEXT, image TEXT, category TEXT, boxes TEXT NOT NULL,
        PRIMARY KEY (source, image, category)""",
    "models": """id INTEGER PRIMARY KEY, file TEXT NOT NULL, checksum TEXT NOT NULL, inputs TEXT NOT NULL,
        scores TEXT, analysis TEXT""",
    "rounds": """number INTEGER PRIMARY KEY, limits TEXT NOT NULL, summary TEXT, finished REAL""",
    "runs": "id INTEGER PRIMARY KEY, ended REAL, stop_reason TEXT",
}
_APPEND_ONLY = ("responses", "payments")

STATEMENTS = [
    *(f"CREATE TABLE {name} (time REAL NOT NULL, {columns})" for name, columns in _TABLES.items()),
    *(
        f"CREATE TRIGGER no_{change.lower()}_of_{name} BEFORE {change} ON {name}"
        f" BEGIN SELECT RAISE(ABORT, '{name} are only appended'); END"
        for name in _APPEND_ONLY
        for change in ("UPDATE", "DELETE")
    ),
    "CREATE INDEX payments_by_reference ON payments (reference, id)",
    f"PRAGMA user_version = {VERSION}",
]
