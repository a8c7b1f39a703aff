-- A bundle that was packed again has other bytes and the same fingerprint. The
-- index is emptied, so that the start fills it from the zips.

INSERT OR IGNORE INTO former_incidents SELECT id, incident FROM bundles;
DELETE FROM listings;
DELETE FROM incidents;
DELETE FROM bundles;
DELETE FROM bug_counts;
DELETE FROM hour_counts;
DELETE FROM trait_counts;

ALTER TABLE bundles ADD COLUMN fingerprint TEXT NOT NULL DEFAULT '';
CREATE INDEX bundles_by_fingerprint ON bundles (fingerprint);
