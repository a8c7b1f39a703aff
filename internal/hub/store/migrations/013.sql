-- The list of bugs is read in each of its orders without sorting.

CREATE INDEX bugs_by_first_seen ON bug_counts (scope, first_seen, signature);
CREATE INDEX bugs_by_last_seen ON bug_counts (scope, last_seen, signature);
