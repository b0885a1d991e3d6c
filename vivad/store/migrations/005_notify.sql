-- What is still to be sent, once for each target. A target's URL holds secrets, so only its name is here.
CREATE TABLE letters (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, target TEXT NOT NULL, subject TEXT NOT NULL, kind TEXT NOT NULL,
    title TEXT NOT NULL, body TEXT NOT NULL, at TEXT NOT NULL,
    UNIQUE (target, subject)
);
CREATE INDEX letters_kind ON letters (target, kind);
CREATE INDEX letters_at ON letters (target, at);
