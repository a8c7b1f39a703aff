package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/blobs/s3test"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

const backupHeading = "Back up and restore"

// checkRestoring restores a running hub from a whole backup, and then from a database that is older than the zips.
func checkRestoring(t *testing.T, h *bundleHub, databaseFile string, backUp func(folder string), restore func(folder string) *bundleHub) {
	testenv.Program(t, "rclone")
	early, late := hubtest.Desync{Match: "early"}.Bundles(t), hubtest.Desync{Match: "late", Field: "wind"}.Bundles(t)
	token := h.token("qa")
	send := func(to *bundleHub, code int, zips ...[]byte) {
		for _, zip := range zips {
			if reply := request(t, to.url, "POST /api/v1/bundles", token, zip); reply.code != code {
				t.Fatal(reply)
			}
		}
	}
	shown := func(h *bundleHub) (all string) {
		for _, list := range []string{"testers", "incidents", "bugs"} {
			all += h.demand(200, "GET /api/v1/"+list, nil)
		}
		return all
	}
	send(h, 201, early...)
	fixed := "/api/v1/bugs/" + h.bugs()[0].Signature
	h.demand(200, "PUT "+fixed+"/fixed", nil)
	first, second, saved := t.TempDir(), t.TempDir(), shown(h)
	backUp(first)
	send(h, 201, late...)
	backUp(second)
	h.kill()

	whole := restore(first)
	whole.mustServe(early...)
	if now := shown(whole); now != saved {
		t.Errorf("saved: %s\nrestored: %s", saved, now)
	}
	send(whole, 201, late[0])

	if err := os.Rename(filepath.Join(first, databaseFile), filepath.Join(second, databaseFile)); err != nil {
		t.Fatal(err)
	}
	mixed := restore(second)
	mixed.mustServe(append(early, late...)...)
	mustContain(t, mixed.demand(200, "GET "+fixed, nil), `"state":"fixed"`)
	send(mixed, 200, late...)
}

func TestHubIsRestoredOnSQLiteAndAFolder(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "sqlite3")
	h := startBundleHub(t)
	checkRestoring(t, h, "hub.db", func(folder string) { followManual(t, backupHeading, 0, "DIR="+h.dir, "BACKUP="+folder) }, func(folder string) *bundleHub {
		restored := &bundleHub{dir: filepath.Join(t.TempDir(), "new"), url: "http://127.0.0.1:0"}
		followManual(t, backupHeading, 1, "DIR="+restored.dir, "BACKUP="+folder)
		restored.start(t)
		return restored
	})
}

func isRestoredOnPostgresAndS3(t *testing.T, server *s3test.Server) {
	t.Parallel()
	testenv.Program(t, "pg_dump")
	follow := func(block int, folder, database, prefix string) {
		variables := []string{"BACKUP=" + folder, "DATABASE=" + database, "BUCKET=store:" + s3test.Bucket + "/" + prefix}
		for _, setting := range []string{"type=s3", "provider=SeaweedFS", "endpoint=" + server.Endpoint, "access_key_id=" + s3test.AccessKey, "secret_access_key=" + s3test.SecretKey} {
			name, value, _ := strings.Cut(setting, "=")
			variables = append(variables, "RCLONE_CONFIG_STORE_"+strings.ToUpper(name)+"="+value)
		}
		followManual(t, backupHeading, block, variables...)
	}
	database := indextest.Database(t)
	h := startBundleHub(t, "--database", database, "--blobs", server.URL("saved"))
	checkRestoring(t, h, "hub.dump", func(folder string) { follow(2, folder, database, "saved") }, func(folder string) *bundleHub {
		empty, prefix := indextest.Database(t), "restored-"+filepath.Base(folder)
		follow(3, folder, empty, prefix)
		return startBundleHub(t, "--database", empty, "--blobs", server.URL(prefix))
	})
}
