-- Signatures change with the rule that makes them. A bug is named by one of its signatures.

-- The bug of an older rule that a bundle is in, until it is regrouped.
CREATE TABLE IF NOT EXISTS former_bugs (bundle TEXT PRIMARY KEY, signature TEXT NOT NULL) WITHOUT ROWID;

-- Incidents with the signature are filed under the bug.
CREATE TABLE aliases (signature TEXT PRIMARY KEY, bug TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX aliases_by_bug ON aliases (bug);

-- An incident with the signature would have had akin, had its call lain a few lines away.
CREATE TABLE kin (signature TEXT, akin TEXT, PRIMARY KEY (signature, akin)) WITHOUT ROWID;

-- The bugs that bundles with a signature went to. An heir got them from a bug of
-- that signature, and takes over its mark. For the others it is only an address.
CREATE TABLE successors (signature TEXT, bug TEXT, heir INTEGER NOT NULL, since INTEGER NOT NULL, PRIMARY KEY (signature, bug)) WITHOUT ROWID;
CREATE INDEX successors_by_bug ON successors (bug, heir);

-- Bugs that somebody marked or unmarked. They inherit no mark.
CREATE TABLE decided (signature TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO decided SELECT signature FROM marks;
