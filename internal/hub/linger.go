package hub

import (
	"io"
	"net/http"
	"time"
)

const (
	// smallBody is as much of an unread body as net/http skips by itself.
	smallBody = 256 << 10
	lingerFor = 5 * time.Second
)

// refuse answers at once, then discards what the client still sends, for a few
// seconds. Many clients read only when they have sent everything, and closing on
// unread bytes would show them a reset connection in place of the reason.
func refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	unread := r.ContentLength < 0 || r.ContentLength >= smallBody
	if unread {
		w.Header().Set("Connection", "close")
	}
	_ = reply(w, status, struct {
		Error string `json:"error"`
	}{message})
	control := http.NewResponseController(w)
	if unread && control.Flush() == nil && control.SetReadDeadline(time.Now().Add(lingerFor)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}
