package hub

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/store"
)

// storageRefusal is the answer to a full disk or to a store of zips that is away, and nil for any other error.
func storageRefusal(err error) *refusal {
	switch {
	case store.IsFull(err):
		return &refusal{status: http.StatusServiceUnavailable, message: "the hub's disk is full; try again later", retryAfter: time.Minute}
	case errors.Is(err, blobs.ErrUnavailable) && !errors.Is(err, context.Canceled):
		return &refusal{status: http.StatusServiceUnavailable, message: "the hub's store of bundles is away; try again soon", retryAfter: 5 * time.Second}
	}
	return nil
}
