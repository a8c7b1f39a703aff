// Package indextest runs PostgreSQL on loopback for tests.
package indextest

import (
	"flag"
	"fmt"
	"sync"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

var shared struct {
	sync.Mutex
	server *Server
	// second is set while Main runs the tests on PostgreSQL.
	second bool
	byDir  map[string]string
}

// Main runs a package's tests twice: on SQLite, and then on PostgreSQL. They learn which from For.
// Under -short only CI has the second run.
func Main(m *testing.M) int {
	defer Stop()
	if code := m.Run(); code != 0 || flag.Lookup("test.fuzz").Value.String() != "" || flag.Lookup("test.list").Value.String() != "" {
		return code
	}
	if !runsTwice() {
		return 0
	}
	fmt.Println("again, on PostgreSQL:")
	shared.second = true
	return m.Run()
}

// OnPostgres reports whether this is Main's second run.
func OnPostgres() bool {
	// go test's cache knows only of the variables that are read during a test.
	return runsTwice() && shared.second
}

func runsTwice() bool { return !testing.Short() || testenv.All() }

// For returns the database that goes with a hub's folder: none on SQLite, and else the same one each time.
func For(t testing.TB, dir string) string {
	if !OnPostgres() {
		return ""
	}
	server := sharedServer(t)
	shared.Lock()
	defer shared.Unlock()
	if shared.byDir[dir] == "" {
		shared.byDir[dir] = server.Database(t)
	}
	return shared.byDir[dir]
}

// Database returns the URL of an empty database on a server that the package's
// tests share. Their TestMain must call Main, or Stop at its end.
func Database(t testing.TB) string { return sharedServer(t).Database(t) }

func sharedServer(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server, shared.byDir = start(t), map[string]string{}
	}
	return shared.server
}

// Stop ends the shared server, if a test needed it.
func Stop() {
	if shared.server != nil {
		shared.server.remove()
	}
}
