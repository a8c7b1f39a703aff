-- What several hubs must agree on.

-- The processes that use this database. A hub on SQLite is never listed.
CREATE TABLE hubs (id TEXT PRIMARY KEY, card TEXT NOT NULL, beats INTEGER NOT NULL) WITHOUT ROWID;
-- 'link' opens links between hubs; 'admin' is a salted hash of the admin token.
CREATE TABLE secrets (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
-- The pages' sessions and login links.
CREATE TABLE tickets (kind TEXT, hash BLOB, expires INTEGER NOT NULL, PRIMARY KEY (kind, hash)) WITHOUT ROWID;
