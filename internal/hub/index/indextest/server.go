package indextest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// Password is in every URL, so that a test can look for it in what a hub says.
const Password = "pg-secret-7Qx"

// Server is a PostgreSQL. It sorts by English rules, as most do, and its databases' owner is no superuser.
type Server struct {
	dir       string
	port      int
	release   func()
	fsync     bool
	databases atomic.Int64
	process   *os.Process
	ended     chan struct{}
}

// Start runs a server for one test, which may kill it.
func Start(t testing.TB) *Server {
	t.Helper()
	s := start(t)
	t.Cleanup(s.remove)
	return s
}

// Program finds one of PostgreSQL's programs, such as pg_dump. Debian keeps them off the PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1]
	}
	return testenv.Program(t, name)
}

// Durable runs a server that syncs its disk, as a benchmark needs, and returns the URL of its one database.
// Unless dir is empty, the data stay there for the next run.
func Durable(t testing.TB, dir string) string {
	t.Helper()
	s := &Server{dir: dir, fsync: true}
	if s.port, s.release = testenv.ReservePort(t); dir == "" {
		s.dir = tempDir(t)
		t.Cleanup(s.remove)
	} else {
		t.Cleanup(s.release)
	}
	t.Cleanup(func() { s.end(syscall.SIGINT) })
	if _, err := os.Stat(filepath.Join(s.dir, "data")); err == nil {
		s.Restart(t)
	} else {
		check(t, os.MkdirAll(s.dir, 0o700))
		s.create(t)
		check(t, s.admin("CREATE DATABASE hub OWNER wsxd"))
	}
	return s.url("hub")
}

// tempDir is not t.TempDir, whose folders are closed to the user that the server runs as.
func tempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "wsxd-postgres-")
	check(t, err)
	return dir
}

func start(t testing.TB) *Server {
	t.Helper()
	s, started := &Server{dir: tempDir(t)}, false
	s.port, s.release = testenv.ReservePort(t)
	defer func() {
		if !started {
			s.remove()
		}
	}()
	s.create(t)
	started = true
	return s
}

func (s *Server) create(t testing.TB) {
	t.Helper()
	command := exec.Command(Program(t, "initdb"), "--pgdata", "data", "--username", "postgres", "--auth", "trust", "--no-sync",
		"--encoding", "UTF8", "--locale", "C.UTF-8", "--locale-provider", "icu", "--icu-locale", "en-US")
	confine(t, command, s.dir)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	check(t, os.WriteFile(filepath.Join(s.dir, "data", "pg_hba.conf"), []byte("host all all 127.0.0.1/32 password\nlocal all postgres trust\n"), 0o600))
	s.Restart(t)
	check(t, s.admin("SET password_encryption = md5; CREATE ROLE wsxd LOGIN PASSWORD '"+Password+"'"))
}

// Restart starts a killed server on its old port, and returns once it answers.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	check(t, err)
	defer log.Close()
	// Without fsync only a crash of the machine loses a commit.
	command := exec.Command(Program(t, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", s.dir,
		"-c", fmt.Sprint("fsync=", s.fsync), "-c", "max_connections=300", "-c", "dynamic_shared_memory_type=mmap")
	command.Stdout, command.Stderr = log, log
	confine(t, command, s.dir)
	check(t, command.Start())
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // It is always ended by a signal.
		close(ended)
	}()
	s.process, s.ended = command.Process, ended
	for deadline := time.After(time.Minute); s.admin("") != nil; {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		said, _ := os.ReadFile(log.Name())
		t.Fatalf("PostgreSQL did not start:\n%s", said)
	}
}

// Kill ends all of the server's processes at once, so that it has to recover as from a crash.
func (s *Server) Kill() { s.end(syscall.SIGQUIT) }

// Crash is Kill by SIGKILL. Restart must follow, since only that frees the server's shared memory.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	server := process.Process{Pid: int32(s.process.Pid)}
	check(t, server.Suspend()) // Or it would start more.
	children, err := server.Children()
	for _, child := range children {
		_ = child.Kill() // It may have ended.
	}
	s.end(syscall.SIGKILL)
	check(t, err)
}

func (s *Server) end(signal os.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal)
		<-s.ended
	}
}

func (s *Server) remove() {
	s.Kill()
	s.release()
	os.RemoveAll(s.dir)
}

// Database returns the URL of a new, empty database.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("hub", s.databases.Add(1))
	check(t, s.admin("CREATE DATABASE "+name+" OWNER wsxd"))
	t.Cleanup(func() { _ = s.admin("DROP DATABASE " + name + " WITH (FORCE)") }) // The server may be gone.
	return s.url(name)
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://wsxd:%s@127.0.0.1:%d/%s?sslmode=disable", Password, s.port, database)
}

func (s *Server) admin(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, fmt.Sprintf("host='%s' port=%d user=postgres dbname=postgres", s.dir, s.port))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
