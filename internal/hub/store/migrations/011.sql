-- What the pages say of a bundle and of an incident, so that they neither open nor analyse a zip.
-- Both are index, which is emptied so that the start fills it from the zips.

CREATE TABLE analyses (bundle TEXT PRIMARY KEY, analysis TEXT NOT NULL);
CREATE TABLE incident_views (incident TEXT PRIMARY KEY, seen_from TEXT NOT NULL);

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
UPDATE totals SET bundles = 0, bytes = 0;
