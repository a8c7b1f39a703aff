package upload

import (
	"net/http"
	"time"
)

// AfterAnswer is After for another server than a hub. The header is nil if there was no answer.
func (b *Backoff) AfterAnswer(header http.Header) time.Duration {
	return max(b.After(nil), retryAfter(header.Get("Retry-After"), time.Now()))
}
