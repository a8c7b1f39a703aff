-- Schema 6, from which PostgreSQL starts. The migrations up to 006.sql say what each table is for.

CREATE TABLE testers (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL, token_hash BLOB NOT NULL UNIQUE, created INTEGER NOT NULL,
  revoked INTEGER, uploads INTEGER NOT NULL DEFAULT 0, last_upload INTEGER
);
CREATE TABLE senders (bundle TEXT PRIMARY KEY, tester INTEGER NOT NULL, received INTEGER NOT NULL);
CREATE TABLE usage (tester INTEGER, hour INTEGER, bytes INTEGER NOT NULL, PRIMARY KEY (tester, hour));
CREATE TABLE builds (game TEXT, build TEXT, first_seen INTEGER NOT NULL, PRIMARY KEY (game, build));
CREATE INDEX builds_by_age ON builds (first_seen);
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity VALUES (replace(gen_random_uuid()::text, '-', ''));

CREATE TABLE marks (signature TEXT PRIMARY KEY, fixed INTEGER NOT NULL, reopened_by TEXT, build TEXT NOT NULL DEFAULT '');
CREATE TABLE decided (signature TEXT PRIMARY KEY);
CREATE TABLE ignored (signature TEXT PRIMARY KEY);
CREATE TABLE notes (signature TEXT PRIMARY KEY, note TEXT NOT NULL, ticket TEXT NOT NULL);
CREATE TABLE merges (signature TEXT PRIMARY KEY, bug TEXT NOT NULL, title TEXT NOT NULL);
CREATE INDEX merges_by_bug ON merges (bug);

CREATE TABLE former_bugs (bundle TEXT PRIMARY KEY, signature TEXT NOT NULL);
CREATE TABLE former_incidents (bundle TEXT PRIMARY KEY, incident TEXT NOT NULL);
CREATE TABLE aliases (signature TEXT PRIMARY KEY, bug TEXT NOT NULL);
CREATE INDEX aliases_by_bug ON aliases (bug);
CREATE TABLE kin (signature TEXT, akin TEXT, PRIMARY KEY (signature, akin));
CREATE TABLE successors (signature TEXT, bug TEXT, heir INTEGER NOT NULL, since INTEGER NOT NULL, PRIMARY KEY (signature, bug));
CREATE INDEX successors_by_bug ON successors (bug, heir);

CREATE TABLE bundles (
  id TEXT PRIMARY KEY, incident TEXT NOT NULL, rank INTEGER NOT NULL, size INTEGER NOT NULL, received INTEGER NOT NULL,
  build TEXT NOT NULL, suspect TEXT NOT NULL, summary TEXT NOT NULL,
  reported_as TEXT NOT NULL DEFAULT '', written INTEGER NOT NULL DEFAULT 0, fingerprint TEXT NOT NULL DEFAULT ''
);
CREATE INDEX bundles_by_incident ON bundles (incident, rank, received);
CREATE INDEX bundles_by_age ON bundles (received);
CREATE INDEX bundles_by_clock ON bundles (reported_as, written);
CREATE INDEX bundles_by_arrival ON bundles (reported_as, received);
CREATE INDEX bundles_by_fingerprint ON bundles (fingerprint);
CREATE TABLE incidents (id TEXT PRIMARY KEY, signature TEXT NOT NULL, seen INTEGER NOT NULL, facts TEXT NOT NULL, scopes TEXT NOT NULL, traits TEXT NOT NULL);

CREATE TABLE totals (bundles INTEGER NOT NULL, bytes INTEGER NOT NULL);
INSERT INTO totals VALUES (0, 0);
CREATE TABLE listings (scope TEXT, signature TEXT, seen INTEGER, incident TEXT, PRIMARY KEY (scope, signature, seen, incident));
CREATE TABLE bug_counts (scope TEXT, signature TEXT, incidents INTEGER NOT NULL, PRIMARY KEY (scope, signature));
CREATE INDEX bugs_by_impact ON bug_counts (scope, incidents, signature);
CREATE INDEX scopes_by_bug ON bug_counts (signature, scope);
CREATE TABLE hour_counts (scope TEXT, signature TEXT, hour INTEGER, incidents INTEGER NOT NULL, PRIMARY KEY (scope, signature, hour));
CREATE TABLE trait_counts (
  signature TEXT, name TEXT, setting TEXT, suspects INTEGER NOT NULL, others INTEGER NOT NULL, splits INTEGER NOT NULL,
  PRIMARY KEY (signature, name, setting)
);
CREATE INDEX traits_by_weight ON trait_counts (signature, (suspects + splits));
CREATE TABLE test_bugs (signature TEXT PRIMARY KEY);

CREATE TABLE terms (kind TEXT, term TEXT, seen INTEGER, incident TEXT, bug TEXT NOT NULL, PRIMARY KEY (kind, term, seen, incident));
CREATE INDEX terms_by_incident ON terms (incident);
CREATE INDEX terms_by_bug ON terms (bug, kind, term);
CREATE TABLE texts (seen INTEGER, incident TEXT, words TEXT NOT NULL, PRIMARY KEY (seen, incident));
