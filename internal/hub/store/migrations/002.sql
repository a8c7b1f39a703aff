-- Bundles that report the same incident may be of different desyncs. The index is
-- emptied, so that the start fills it from the zips and tells those apart.

-- The rule that signed these is gone, and a bug found from two bundles is in no zip.
CREATE TABLE former_bugs (bundle TEXT PRIMARY KEY, signature TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO former_bugs SELECT b.id, i.signature FROM bundles b JOIN incidents i ON i.id = b.incident;

DELETE FROM listings;
DELETE FROM incidents;
DELETE FROM bundles;
DELETE FROM bug_counts;
DELETE FROM hour_counts;
DELETE FROM trait_counts;

-- The incident that the bundle's report names, and its writer's clock in seconds.
ALTER TABLE bundles ADD COLUMN reported_as TEXT NOT NULL DEFAULT '';
ALTER TABLE bundles ADD COLUMN written INTEGER NOT NULL DEFAULT 0;
CREATE INDEX bundles_by_clock ON bundles (reported_as, written);
CREATE INDEX bundles_by_arrival ON bundles (reported_as, received);

-- Where each bundle was before --reindex, until the index is whole again.
CREATE TABLE former_incidents (bundle TEXT PRIMARY KEY, incident TEXT NOT NULL) WITHOUT ROWID;
