-- Triage. The index is emptied, so that the start fills it from the zips with what searches need.

INSERT OR IGNORE INTO former_incidents SELECT id, incident FROM bundles;
DELETE FROM listings;
DELETE FROM incidents;
DELETE FROM bundles;
DELETE FROM bug_counts;
DELETE FROM hour_counts;
DELETE FROM trait_counts;

-- The first build that has the fix, if it was named.
ALTER TABLE marks ADD COLUMN build TEXT NOT NULL DEFAULT '';
CREATE TABLE ignored (signature TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE notes (signature TEXT PRIMARY KEY, note TEXT NOT NULL, ticket TEXT NOT NULL) WITHOUT ROWID;

-- Somebody merged the signature's bug into another, which may have been merged since.
CREATE TABLE merges (signature TEXT PRIMARY KEY, bug TEXT NOT NULL, title TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX merges_by_bug ON merges (bug);

-- The rest is index: what an incident is looked up by, and the text that is searched.
CREATE TABLE terms (
  kind TEXT, term TEXT, seen INTEGER, incident TEXT, bug TEXT NOT NULL,
  PRIMARY KEY (kind, term, seen, incident)
) WITHOUT ROWID;
CREATE INDEX terms_by_incident ON terms (incident);
CREATE INDEX terms_by_bug ON terms (bug, kind, term);
CREATE TABLE texts (seen INTEGER, incident TEXT, words TEXT NOT NULL, PRIMARY KEY (seen, incident)) WITHOUT ROWID;

-- Bugs that have only test incidents.
CREATE TABLE test_bugs (signature TEXT PRIMARY KEY) WITHOUT ROWID;
