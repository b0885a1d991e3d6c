-- A digest of each request id whose reply is no longer kept, so that the request never acts again.
CREATE TABLE spent_requests (key BLOB PRIMARY KEY) WITHOUT ROWID;
