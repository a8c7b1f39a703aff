package hub

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/wsxd/wsxd/bundle"
)

func TestARefusalReachesAClientThatSendsBeforeItReads(t *testing.T) {
	h := startHub(t, Config{})
	junk := make([]byte, 24<<20) // more than loopback's buffers hold
	for _, c := range []struct {
		token          string
		declared, sent int
		status         int
		reason         string
	}{
		{admin, len(junk), len(junk), 400, "the zip itself"},
		{"wrong", len(junk), len(junk), 401, "does not know the token"},
		{admin, bundle.MaxSize + 1, len(junk), 413, "128 MiB"},
		{admin, bundle.MaxSize + 1, 0, 413, "128 MiB"},
	} {
		conn, err := net.Dial("tcp", h.address.String())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(conn, "POST /api/v1/bundles HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", c.token, c.declared)
		if _, err := conn.Write(junk[:c.sent]); err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		conn.Close()
		// Without a length, a client would wait for the end of the lingering.
		if response.StatusCode != c.status || response.ContentLength != int64(len(body)) {
			t.Errorf("%+v: got %d with length %d", c, response.StatusCode, response.ContentLength)
		}
		contains(t, string(body), c.reason)
	}
}
