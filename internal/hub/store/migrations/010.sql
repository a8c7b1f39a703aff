-- The webhook.

-- Bugs that have had a real incident. One is told once a hub has taken its event.
CREATE TABLE known_bugs (signature TEXT PRIMARY KEY, since INTEGER NOT NULL, told INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO known_bugs SELECT term, 0, 1 FROM terms WHERE kind = 'bug' AND bug NOT IN (SELECT signature FROM test_bugs) GROUP BY term;

CREATE TABLE events (
  kind TEXT, bug TEXT, incident TEXT NOT NULL, build TEXT NOT NULL, queued INTEGER NOT NULL, due INTEGER NOT NULL,
  PRIMARY KEY (kind, bug)
) WITHOUT ROWID;

-- One row at most: no hub takes an event before the turn ends.
CREATE TABLE event_turn (id INTEGER PRIMARY KEY, ends INTEGER NOT NULL) WITHOUT ROWID;
