package relay

import (
	"maps"
	"net/netip"
	"time"
)

// Revoke ends a user's allocations and voids its grants. Its hosts lose their way
// to other users' allocations too, since one allocation is enough for a relayed
// link. Others on such a host still have the way through their own.
func (s *Server) Revoke(user string) {
	var ended []*allocation
	s.mu.Lock()
	s.forgetOldBans(time.Now())
	until := s.banEnd(time.Now())
	s.revoked[user] = until
	for _, a := range s.byPort {
		if a.user.name == user {
			host := hostKey(a.client.address.Addr())
			ended, s.barred[host] = append(ended, a), until
			s.config.Witness.Barred(host)
		}
	}
	s.mu.Unlock()
	for _, a := range ended {
		_ = a.Close() // pion/turn forgets it when its read fails
	}
}

// forgetOldBans needs mu. It is not for Bar, which one revocation may call for thousands of hosts.
func (s *Server) forgetOldBans(now time.Time) {
	maps.DeleteFunc(s.revoked, func(_ string, until time.Time) bool { return now.After(until) })
	maps.DeleteFunc(s.barred, func(_ netip.Addr, until time.Time) bool { return now.After(until) })
}

func (s *Server) banEnd(now time.Time) time.Time {
	return now.Add(s.config.CredentialLife + allocationGrace)
}

func (s *Server) isRevoked(user string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, revoked := s.revoked[user]
	return revoked
}

func (s *Server) isBarred(ip netip.Addr) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	until, barred := s.barred[hostKey(ip)]
	return barred && time.Now().Before(until)
}
