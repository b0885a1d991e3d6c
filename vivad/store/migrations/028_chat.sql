-- The owner's messages. One that is settled keeps only its id, by which a repeat is known.
CREATE TABLE chat_inbox (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, service TEXT NOT NULL, id TEXT NOT NULL, text TEXT, reply_to TEXT,
    sent_at REAL NOT NULL, UNIQUE (service, id)
);
CREATE INDEX chat_inbox_open ON chat_inbox (service, seq) WHERE text IS NOT NULL;
CREATE INDEX chat_inbox_age ON chat_inbox (sent_at);

-- Messages to the owner. One that tells of a notice names it by `subject` and `posted_at`.
CREATE TABLE chat_outbox (
    key TEXT PRIMARY KEY, service TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL, subject TEXT, posted_at TEXT,
    paced INTEGER NOT NULL, more INTEGER NOT NULL, sent_at REAL, message_id TEXT
);
CREATE INDEX chat_outbox_sent ON chat_outbox (service, sent_at);
CREATE INDEX chat_outbox_subject ON chat_outbox (service, subject);
CREATE INDEX chat_outbox_message ON chat_outbox (service, message_id);

-- The paragraphs, by digest, that a task was told through a channel whose text is for agents only.
CREATE TABLE channel_texts (task_id TEXT NOT NULL REFERENCES tasks, digest TEXT NOT NULL, PRIMARY KEY (task_id, digest));
