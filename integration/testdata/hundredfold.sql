-- Makes 99 copies of a hub's incidents, each of one bundle, and of its testers and matches.
-- In copy k, "-c0" reads "-ck", and all happened 5k seconds earlier. Bugs and builds stay the same.

SET LOCAL work_mem = '256MB';
SET LOCAL maintenance_work_mem = '512MB';

CREATE TEMP TABLE copies AS SELECT k, '-c' || k AS mark, k * 5000000::bigint AS earlier FROM generate_series(1, 99) k;
CREATE FUNCTION pg_temp.id(original text, k int) RETURNS text RETURN encode(sha256(convert_to(original || k, 'UTF8')), 'hex');

-- Indexes are quicker built than kept up.
CREATE TEMP TABLE rebuilt AS
  SELECT coalesce('ALTER TABLE ' || conrelid::regclass || ' DROP CONSTRAINT ' || conname, 'DROP INDEX ' || indexname) AS dropping,
    coalesce('ALTER TABLE ' || conrelid::regclass || ' ADD CONSTRAINT ' || conname || ' ' || pg_get_constraintdef(c.oid), indexdef) AS adding
  FROM pg_indexes LEFT JOIN pg_constraint c ON conname = indexname WHERE schemaname = 'public';
DO $$ BEGIN EXECUTE (SELECT string_agg(dropping, ';') FROM rebuilt); END $$;

INSERT INTO analyses SELECT pg_temp.id(bundle, k), analysis FROM analyses, copies;
INSERT INTO incident_views SELECT replace(incident, '-c0', mark), replace(replace(seen_from, '-c0', mark), id, pg_temp.id(id, k))
  FROM incident_views JOIN bundles USING (incident), copies;
INSERT INTO senders SELECT pg_temp.id(bundle, k), tester + 100 * k, received - 3600000000 - earlier FROM senders, copies;
INSERT INTO bundles SELECT pg_temp.id(id, k), replace(incident, '-c0', mark), rank, size, received - 3600000000 - earlier, build, suspect,
  replace(summary, '-c0', mark), replace(reported_as, '-c0', mark), written - earlier / 1000000, pg_temp.id(fingerprint, k) FROM bundles, copies;
INSERT INTO incidents SELECT replace(id, '-c0', mark), signature, seen - earlier,
  regexp_replace(replace(facts, '-c0', mark), '"seen":"[^"]*"',
    '"seen":"' || to_char(to_timestamp((seen - earlier) / 1000000) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') || '"'),
  scopes, replace(traits, '-c0', mark) FROM incidents, copies ORDER BY 3;
INSERT INTO listings SELECT scope, signature, seen - earlier, replace(incident, '-c0', mark) FROM listings, copies ORDER BY 3;
INSERT INTO terms SELECT kind, replace(term, '-c0', mark), seen - earlier, replace(incident, '-c0', mark), bug FROM terms, copies ORDER BY 3;
INSERT INTO texts SELECT seen - earlier, replace(incident, '-c0', mark), replace(words, '-c0', mark) FROM texts, copies ORDER BY 1;
INSERT INTO worded SELECT seen - earlier, replace(incident, '-c0', mark), wording, replace(match_name, '-c0', mark) FROM worded, copies ORDER BY 1;

-- Each copy of a tester has a spare token too, which makes nearly the 10,000 that a hub allows.
INSERT INTO testers SELECT id + 100 * k + 50 * spare, replace(name, '-c0', mark), sha256(token_hash || int4send(2 * k + spare)), created, NULL,
  uploads * (1 - spare), last_upload FROM testers, copies, generate_series(0, 1) spare WHERE revoked IS NULL;

UPDATE totals SET bundles = 100 * bundles, bytes = 100 * bytes;
UPDATE wordings SET incidents = 100 * incidents;
TRUNCATE bug_counts, hour_counts;
INSERT INTO bug_counts SELECT scope, signature, count(*), min(seen), max(seen) FROM listings GROUP BY 1, 2;
INSERT INTO hour_counts SELECT scope, signature, seen / 3600000000, count(*) FROM listings GROUP BY 1, 2, 3;
UPDATE trait_counts SET suspects = 100 * suspects, others = 100 * others, splits = 100 * splits WHERE setting NOT LIKE '%-c0';
INSERT INTO trait_counts SELECT signature, name, replace(setting, '-c0', mark), suspects, others, splits FROM trait_counts, copies WHERE setting LIKE '%-c0';

INSERT INTO match_tags SELECT hashint8extended(tag, k), match_id + k * (SELECT max(id) FROM matches) FROM match_tags, copies;
INSERT INTO matches SELECT id + k * (SELECT max(id) FROM matches), build, outcome, day, tags, arrived FROM matches, copies;
UPDATE match_builds SET matches = 100 * matches, desynced = 100 * desynced, partly = 100 * partly, uncompared = 100 * uncompared, tests = 100 * tests;
UPDATE match_days SET matches = 100 * matches, desynced = 100 * desynced;

DO $$ BEGIN EXECUTE (SELECT string_agg(adding, ';') FROM rebuilt); END $$;
