-- At most one row: the time of day that is set, and the last such time that is dealt with.
CREATE TABLE daily_report (id TEXT PRIMARY KEY, through REAL NOT NULL);
