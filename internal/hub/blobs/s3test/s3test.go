// Package s3test runs SeaweedFS on loopback, for tests.
package s3test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/wsxd/wsxd/internal/proctree"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// The server has one bucket, and takes one pair of keys. The secret has what Amazon's have, and URLs dislike.
const (
	Bucket    = "bundles"
	AccessKey = "TESTACCESSKEY4711"
	SecretKey = "test/secret+key/0815"
)

const startLimit = 2 * time.Minute

// portFlags are all that the server listens on. It would put those for gRPC 10,000 above the others, free or not.
var portFlags = []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}

// Server lasts until its test ends. Its methods must not run at once.
type Server struct {
	// Endpoint is its URL.
	Endpoint string

	t       testing.TB
	program string
	dir     string
	ports   []string
	tree    *proctree.Tree
	ended   chan struct{}
}

// Start takes over 15 seconds, mostly idle, so cases should share a server, each with a prefix of its own.
func Start(t testing.TB) *Server {
	t.Helper()
	testenv.Long(t)
	s := &Server{t: t, program: testenv.Program(t, "weed"), dir: t.TempDir(), ports: freePorts(t, len(portFlags))}
	s.Endpoint = "http://127.0.0.1:" + s.ports[0]
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// freePorts looks below the range from which the system hands out ports, so that none is taken while the server is down.
func freePorts(t testing.TB, count int) (ports []string) {
	for tries := 0; len(ports) < count; tries++ {
		port := strconv.Itoa(10_000 + rand.IntN(20_000))
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err == nil {
			defer listener.Close()
			ports = append(ports, port)
		} else if tries > 1000 {
			t.Fatal(err)
		}
	}
	return ports
}

// URL is a value for --blobs, with the keys in it.
func (s *Server) URL(prefix string) string {
	return fmt.Sprintf("s3://%s:%s@%s/%s?endpoint=%s&region=us-east-1", AccessKey, SecretKey, Bucket, prefix, s.Endpoint)
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.tree != nil {
		s.tree.Stop(0)
		<-s.ended
		s.tree = nil
	}
	for _, port := range s.ports { // No flag moves these.
		sockets, _ := filepath.Glob("/tmp/seaweedfs-*-grpc-" + port + ".sock")
		for _, socket := range sockets {
			os.Remove(socket)
		}
	}
}

// Restart kills the server if it runs, starts it on the same data and ports, and waits until it stores.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	command := exec.Command(s.program, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0")
	for i, flag := range portFlags {
		command.Args = append(command.Args, "-"+flag+"="+s.ports[i])
	}
	logPath := filepath.Join(s.dir, "log")
	log, err := os.Create(logPath)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	// Nothing of this user's configuration may lead it to another host.
	command.Env = []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey}
	command.Dir, command.Stdout, command.Stderr = s.dir, log, log
	if s.tree, err = proctree.Start(command); err != nil {
		s.t.Fatal(err)
	}
	ended := make(chan struct{})
	s.ended = ended
	go func() {
		_ = command.Wait() // It is always killed.
		close(ended)
	}()
	for deadline := time.After(startLimit); ; {
		// A new server takes one write, and holds up the next until it has run for 15 seconds.
		if err = cmp.Or(s.probe(), s.probe()); err == nil {
			return
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		said, _ := os.ReadFile(logPath)
		s.t.Fatalf("SeaweedFS does not start: %v\n%s", err, said[max(0, len(said)-4000):])
	}
}

// Sizes lists all that is under a prefix.
func (s *Server) Sizes(prefix string) map[string]int64 {
	s.t.Helper()
	client, err := s.client()
	if err != nil {
		s.t.Fatal(err)
	}
	sizes := map[string]int64{}
	for object := range client.Client.ListObjects(s.t.Context(), Bucket, minio.ListObjectsOptions{Prefix: prefix + "/", Recursive: true}) {
		if object.Err != nil {
			s.t.Fatal(object.Err)
		}
		sizes[object.Key] = object.Size
	}
	return sizes
}

func (s *Server) client() (*minio.Core, error) {
	return minio.NewCore("127.0.0.1:"+s.ports[0], &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1", MaxRetries: 1})
}

// probe writes an object and reads it back.
func (s *Server) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	client, err := s.client()
	if err != nil {
		return err
	}
	if exists, err := client.BucketExists(ctx, Bucket); err != nil {
		return err
	} else if !exists {
		if err := client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}); err != nil {
			return err
		}
	}
	if _, err := client.PutObject(ctx, Bucket, "probe", bytes.NewReader([]byte("up")), 2, "", "", minio.PutObjectOptions{}); err != nil {
		return err
	}
	body, _, _, err := client.GetObject(ctx, Bucket, "probe", minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	return err
}
