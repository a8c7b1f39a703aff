package daemon

import (
	"slices"

	"github.com/wsxd/wsxd/internal/bounded"
	"github.com/wsxd/wsxd/internal/files/logbook"
	"github.com/wsxd/wsxd/internal/redact"
)

// identitiesKept of each kind is far more than the two minutes of logs in a bundle can name.
const identitiesKept = 1024

// privacy collects everything that redaction must take out, or leave in.
type privacy struct {
	book *logbook.Book
	// own never ages out; met holds what games and lobbies brought.
	own, met redact.Identities
	redactor *redact.Redactor
}

func newPrivacy(book *logbook.Book, cfg *Config) *privacy {
	p := &privacy{book: book, own: redact.Local()}
	p.own.Players = remember(nil, cfg.Name)
	p.noteSecret(cfg.Secret)
	p.noteSecret(cfg.HubToken)
	p.noteSecret(cfg.SocketToken)
	for _, server := range cfg.ICEServers {
		p.noteSecret(server.Password)
	}
	p.own.Secrets = slices.Clone(p.met.Secrets)
	return p
}

func remember[T comparable](list []T, item T) []T {
	var nothing T
	if item == nothing {
		return list
	}
	return bounded.Append(slices.DeleteFunc(list, func(known T) bool { return known == item }), item, identitiesKept)
}

func (p *privacy) noteSecret(secret string) {
	if secret != "" && !slices.Contains(p.met.Secrets, secret) {
		p.book.AddSecret(secret)
		p.met.Secrets, p.redactor = remember(p.met.Secrets, secret), nil
	}
}

func (p *privacy) noteMember(id uint64, name string) {
	p.book.NoteMember(id, name)
	if !slices.Contains(p.met.Players, name) {
		p.redactor = nil
	}
	p.met.MemberIDs, p.met.Players = remember(p.met.MemberIDs, id), remember(p.met.Players, name)
}

// Keep protects a declared build, which may look like an address.
func (p *privacy) Keep(text string) {
	if text != "" {
		p.book.NoteKeep(text)
		p.met.Keep, p.redactor = remember(p.met.Keep, text), nil
	}
}

// identities returns a copy that a worker may keep.
func (p *privacy) identities() redact.Identities { return p.own.Merge(p.met) }

// Outbound returns the redactor that all evidence passes on its way to a peer.
func (p *privacy) Outbound() *redact.Redactor {
	if p.redactor == nil {
		p.redactor = redact.Outbound(p.identities())
	}
	return p.redactor
}
