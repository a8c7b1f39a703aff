-- Times are microseconds since 1970; hours are hours since 1970.

-- What the zips do not hold.

CREATE TABLE testers (
  id         INTEGER PRIMARY KEY,
  name       TEXT NOT NULL COLLATE NOCASE,
  token_hash BLOB NOT NULL UNIQUE,
  created    INTEGER NOT NULL,
  revoked    INTEGER,
  uploads    INTEGER NOT NULL DEFAULT 0,
  last_upload INTEGER
);
CREATE INDEX testers_by_name ON testers (name);

-- Who first sent each bundle. Tester 0 is the admin.
CREATE TABLE senders (bundle TEXT PRIMARY KEY, tester INTEGER NOT NULL, received INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE usage (tester INTEGER, hour INTEGER, bytes INTEGER NOT NULL, PRIMARY KEY (tester, hour)) WITHOUT ROWID;
CREATE TABLE marks (signature TEXT PRIMARY KEY, fixed INTEGER NOT NULL, reopened_by TEXT) WITHOUT ROWID;
CREATE TABLE builds (game TEXT, build TEXT, first_seen INTEGER NOT NULL, PRIMARY KEY (game, build)) WITHOUT ROWID;
CREATE INDEX builds_by_age ON builds (first_seen);

-- The index, which can be rebuilt from the zips.

CREATE TABLE bundles (
  id       TEXT NOT NULL UNIQUE,
  incident TEXT NOT NULL,
  rank     INTEGER NOT NULL, -- lower tells more
  size     INTEGER NOT NULL,
  received INTEGER NOT NULL,
  build    TEXT NOT NULL,
  suspect  TEXT NOT NULL,
  summary  TEXT NOT NULL
);
CREATE INDEX bundles_by_incident ON bundles (incident, rank, received);
CREATE INDEX bundles_by_age ON bundles (received);

CREATE TABLE incidents (
  id        TEXT NOT NULL UNIQUE,
  signature TEXT NOT NULL,
  seen      INTEGER NOT NULL,
  facts     TEXT NOT NULL,
  scopes    TEXT NOT NULL, -- JSON: every filter that shows the incident
  traits    TEXT NOT NULL  -- JSON: its share of trait_counts
);

-- Triggers keep the tables below in step, so that no page has to scan the incidents.

CREATE TABLE totals (bundles INTEGER NOT NULL, bytes INTEGER NOT NULL);
INSERT INTO totals VALUES (0, 0);

CREATE TRIGGER bundle_added AFTER INSERT ON bundles BEGIN
  UPDATE totals SET bundles = bundles + 1, bytes = bytes + new.size;
END;
CREATE TRIGGER bundle_removed AFTER DELETE ON bundles BEGIN
  UPDATE totals SET bundles = bundles - 1, bytes = bytes - old.size;
END;

-- An incident is listed in each of its scopes under its signature, and under '' for all bugs.
CREATE TABLE listings (scope TEXT, signature TEXT, seen INTEGER, incident TEXT, PRIMARY KEY (scope, signature, seen, incident)) WITHOUT ROWID;
CREATE TABLE bug_counts (scope TEXT, signature TEXT, incidents INTEGER NOT NULL, PRIMARY KEY (scope, signature)) WITHOUT ROWID;
CREATE INDEX bugs_by_impact ON bug_counts (scope, incidents, signature);
CREATE INDEX scopes_by_bug ON bug_counts (signature, scope);
CREATE TABLE hour_counts (scope TEXT, signature TEXT, hour INTEGER, incidents INTEGER NOT NULL, PRIMARY KEY (scope, signature, hour)) WITHOUT ROWID;
CREATE TABLE trait_counts (
  signature TEXT, name TEXT, setting TEXT,
  suspects INTEGER NOT NULL, others INTEGER NOT NULL, splits INTEGER NOT NULL,
  PRIMARY KEY (signature, name, setting)
) WITHOUT ROWID;
CREATE INDEX traits_by_weight ON trait_counts (signature, suspects + splits);

CREATE TRIGGER incident_added AFTER INSERT ON incidents BEGIN
  INSERT INTO listings SELECT value, new.signature, new.seen, new.id FROM json_each(new.scopes);
  INSERT INTO listings SELECT value, '', new.seen, new.id FROM json_each(new.scopes);
  INSERT INTO trait_counts
    SELECT new.signature, value ->> 'key', value ->> 'value', value ->> 'suspects', value ->> 'others', value ->> 'splits'
    FROM json_each(new.traits) WHERE true
    ON CONFLICT DO UPDATE SET suspects = suspects + excluded.suspects, others = others + excluded.others, splits = splits + excluded.splits;
END;
CREATE TRIGGER incident_removed AFTER DELETE ON incidents BEGIN
  DELETE FROM listings
    WHERE scope IN (SELECT value FROM json_each(old.scopes)) AND signature IN (old.signature, '') AND seen = old.seen AND incident = old.id;
  INSERT INTO trait_counts
    SELECT old.signature, value ->> 'key', value ->> 'value', value ->> 'suspects', value ->> 'others', value ->> 'splits'
    FROM json_each(old.traits) WHERE true
    ON CONFLICT DO UPDATE SET suspects = suspects - excluded.suspects, others = others - excluded.others, splits = splits - excluded.splits;
END;
CREATE TRIGGER trait_emptied AFTER UPDATE ON trait_counts WHEN new.suspects + new.others + new.splits = 0 BEGIN
  DELETE FROM trait_counts WHERE signature = new.signature AND name = new.name AND setting = new.setting;
END;

CREATE TRIGGER listing_added AFTER INSERT ON listings BEGIN
  INSERT INTO bug_counts VALUES (new.scope, new.signature, 1) ON CONFLICT DO UPDATE SET incidents = incidents + 1;
  INSERT INTO hour_counts VALUES (new.scope, new.signature, new.seen / 3600000000, 1) ON CONFLICT DO UPDATE SET incidents = incidents + 1;
END;
CREATE TRIGGER listing_removed AFTER DELETE ON listings BEGIN
  DELETE FROM bug_counts WHERE scope = old.scope AND signature = old.signature AND incidents = 1;
  UPDATE bug_counts SET incidents = incidents - 1 WHERE scope = old.scope AND signature = old.signature;
  DELETE FROM hour_counts WHERE scope = old.scope AND signature = old.signature AND hour = old.seen / 3600000000 AND incidents = 1;
  UPDATE hour_counts SET incidents = incidents - 1 WHERE scope = old.scope AND signature = old.signature AND hour = old.seen / 3600000000;
END;
