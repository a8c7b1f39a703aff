package main

import (
	"strings"
	"testing"
)

func TestAURLWithoutItsFlagShowsNoKey(t *testing.T) {
	for _, url := range []string{"s3://key:hunter2@zips", "s3://zips?secret-key=hunter2", "postgres://me:hunter2@db.test/hub"} {
		if err := execute([]string{"hub", "move", url}); err == nil || !strings.Contains(err.Error(), "://…") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}
