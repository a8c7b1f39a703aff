package redact

import (
	"os"
	"os/user"
	"slices"
	"strings"
)

// Identities are what a Redactor knows beyond what it finds by shape.
type Identities struct {
	Users     []string `json:"users,omitempty"`
	Computers []string `json:"computers,omitempty"`
	Players   []string `json:"players,omitempty"`
	MemberIDs []uint64 `json:"memberIds,omitempty"`
	Secrets   []string `json:"secrets,omitempty"`
	// Keep lists text that only looks like an address, such as the build 1.2.3.4.
	Keep []string `json:"keep,omitempty"`
}

// Local returns the names of this machine and of the user who runs wsxd.
func Local() Identities {
	users := []string{os.Getenv("USER"), os.Getenv("LOGNAME"), os.Getenv("USERNAME")}
	computers := []string{os.Getenv("COMPUTERNAME")}
	if account, err := user.Current(); err == nil {
		// Windows spells an account DOMAIN\name.
		users = append(users, account.Username[strings.LastIndexByte(account.Username, '\\')+1:], account.Name)
	}
	if host, err := os.Hostname(); err == nil && host != "localhost" {
		short, _, _ := strings.Cut(host, ".")
		computers = append(computers, host, short)
	}
	return Identities{}.Merge(Identities{Users: users, Computers: computers})
}

// Merge returns the union of both, without duplicates or empty entries.
func (ids Identities) Merge(other Identities) Identities {
	return Identities{
		Users:     union(ids.Users, other.Users),
		Computers: union(ids.Computers, other.Computers),
		Players:   union(ids.Players, other.Players),
		MemberIDs: union(ids.MemberIDs, other.MemberIDs),
		Secrets:   union(ids.Secrets, other.Secrets),
		Keep:      union(ids.Keep, other.Keep),
	}
}

func union[T comparable](a, b []T) []T {
	var all []T
	var zero T
	seen := map[T]bool{zero: true}
	for _, item := range slices.Concat(a, b) {
		if !seen[item] {
			seen[item] = true
			all = append(all, item)
		}
	}
	return all
}
