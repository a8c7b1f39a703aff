package web

import (
	"context"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
)

const (
	sessionLife = 7 * 24 * time.Hour
	linkLife    = 15 * time.Minute
)

func (p *Pages) sessions() store.Tickets { return p.Store.Tickets("session", p.AdminKey()) }

func (p *Pages) links() store.Tickets { return p.Store.Tickets("link", p.AdminKey()) }

// LoginLink returns a path that signs one browser in, within a quarter of an hour.
func (p *Pages) LoginLink(ctx context.Context) (string, error) {
	code, err := p.links().Issue(ctx, time.Now().Add(linkLife))
	return "/login/" + code, err
}

func (v *visit) hasSession() (bool, error) {
	return v.pages.sessions().Valid(v.r.Context(), v.session(), time.Now())
}
