-- A game's build, or several that played together, with its counts. The id is a digest of game and names.
CREATE TABLE match_builds (
    id INTEGER PRIMARY KEY, game TEXT NOT NULL, names TEXT NOT NULL,
    tester INTEGER NOT NULL, added INTEGER NOT NULL, first_seen INTEGER NOT NULL, last_seen INTEGER NOT NULL,
    matches INTEGER NOT NULL, desynced INTEGER NOT NULL, partly INTEGER NOT NULL, uncompared INTEGER NOT NULL, tests INTEGER NOT NULL
);
CREATE TABLE match_days (
    build INTEGER NOT NULL, day INTEGER NOT NULL, matches INTEGER NOT NULL, desynced INTEGER NOT NULL,
    PRIMARY KEY (build, day)
) WITHOUT ROWID;
CREATE INDEX match_days_by_day ON match_days (day);

-- The recent matches, kept only so that later lines find them. Ids rise with arrival.
CREATE TABLE matches (
    id INTEGER PRIMARY KEY, build INTEGER NOT NULL, outcome INTEGER NOT NULL, day INTEGER NOT NULL, tags INTEGER NOT NULL, arrived INTEGER NOT NULL
);
CREATE TABLE match_tags (tag INTEGER PRIMARY KEY, match_id INTEGER NOT NULL);
CREATE INDEX match_tags_by_match ON match_tags (match_id);
