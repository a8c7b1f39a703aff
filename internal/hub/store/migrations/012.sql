-- Most incidents differ from others only in their numbers and their match, so a search reads each
-- wording once. The index is emptied, so that the start fills it from the zips.

CREATE TABLE wordings (id INTEGER PRIMARY KEY, words TEXT NOT NULL, incidents INTEGER NOT NULL);
CREATE TABLE worded (seen INTEGER, incident TEXT, wording INTEGER NOT NULL, match_name TEXT NOT NULL, PRIMARY KEY (seen, incident)) WITHOUT ROWID;
-- postgres: CREATE INDEX wordings_by_trigram ON wordings USING gin (words gin_trgm_ops) WITH (gin_pending_list_limit = 512);
-- postgres: CREATE INDEX worded_by_trigram ON worded USING gin (match_name gin_trgm_ops) WITH (gin_pending_list_limit = 512);
-- postgres: CREATE INDEX worded_by_wording ON worded (wording);

INSERT INTO former_incidents SELECT id, incident FROM bundles WHERE true ON CONFLICT DO NOTHING;
DELETE FROM listings;
DELETE FROM incidents;
DELETE FROM bundles;
DELETE FROM bug_counts;
DELETE FROM hour_counts;
DELETE FROM trait_counts;
DELETE FROM terms;
DELETE FROM texts;
DELETE FROM test_bugs;
DELETE FROM analyses;
DELETE FROM incident_views;
UPDATE totals SET bundles = 0, bytes = 0;
