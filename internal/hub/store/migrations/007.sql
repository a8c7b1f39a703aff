-- The hub keeps the counts itself, in the same way on both engines.

-- sqlite: DROP TRIGGER bundle_added;
-- sqlite: DROP TRIGGER bundle_removed;
-- sqlite: DROP TRIGGER incident_added;
-- sqlite: DROP TRIGGER incident_removed;
-- sqlite: DROP TRIGGER trait_emptied;
-- sqlite: DROP TRIGGER listing_added;
-- sqlite: DROP TRIGGER listing_removed;

-- Bugs sort by these.
ALTER TABLE bug_counts ADD COLUMN first_seen INTEGER;
ALTER TABLE bug_counts ADD COLUMN last_seen INTEGER;
UPDATE bug_counts SET
  first_seen = (SELECT min(seen) FROM listings l WHERE l.scope = bug_counts.scope AND l.signature = bug_counts.signature),
  last_seen = (SELECT max(seen) FROM listings l WHERE l.scope = bug_counts.scope AND l.signature = bug_counts.signature);

-- A search for rare words need not read every text.
-- postgres: CREATE EXTENSION IF NOT EXISTS pg_trgm;
-- postgres: CREATE INDEX texts_by_trigram ON texts USING gin (words gin_trgm_ops) WITH (gin_pending_list_limit = 512);
