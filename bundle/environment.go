package bundle

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render/term"
)

// environmentDifference is a value in which a disagreeing member differs from us.
type environmentDifference struct {
	key, ours, theirs string
	peer              string
	// harmless means that two machines with these values have the same state.
	harmless bool
}

func (e environmentDifference) values() string { return e.ours + " -> " + e.theirs }

// about reports whether the key is one of the words, or a key of the game's that contains one.
func (e environmentDifference) about(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(e.key), word) })
}

// environmentDifferences lists each differing value once, the build first.
func environmentDifferences(r *Report, otherKeys bool) []environmentDifference {
	if len(r.Environment) == 0 {
		return nil
	}
	known := slices.DeleteFunc(slices.Clone(r.Peers), func(p Peer) bool { return len(p.Environment) == 0 })
	environments := []map[string]string{r.Environment}
	for _, peer := range known {
		environments = append(environments, peer.Environment)
	}
	var found []environmentDifference
	keys := environmentKeys(environments...)
	for _, key := range keys[:min(len(keys), 2*maxEnvironmentKeys)] {
		ours, listed := r.Environment[key], map[string]bool{}
		for _, peer := range known {
			theirs := peer.Environment[key]
			if !peer.Differs || listed[theirs] || redact.MayBeEqual(ours, theirs, !otherKeys) || strings.Contains(key, "%") {
				continue
			}
			listed[theirs] = true
			harmless := slices.ContainsFunc(known, func(other Peer) bool {
				if !other.Differs {
					return other.Engine != nil && other.Environment[key] == theirs
				}
				return peer.Detail != "" && other.Detail == peer.Detail && other.Environment[key] == ours
			})
			found = append(found, environmentDifference{key, shownValue(ours), shownValue(theirs), peer.Peer, harmless})
		}
	}
	// A plain peer sends no environment, but its HELLO has the start of its content hash.
	ours := r.Environment["content"]
	for _, peer := range r.Peers {
		if peer.Differs && len(peer.Environment) == 0 && ours != "" && !strings.HasPrefix(ours, peer.Content) && !redact.HasPlaceholder(ours) {
			found = append(found, environmentDifference{key: "content", ours: shownValue(ours), theirs: shownValue(peer.Content), peer: peer.Peer})
		}
	}
	return found
}

func shownValue(value string) string { return term.Safe(cmp.Or(value, diff.None)) }

// sysinfo sets our environment beside the peer's, and lists the other members' below.
func sysinfo(r *Report) []byte {
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	peer := r.theirs()
	fmt.Fprintf(table, " \tkey\tours\t%s\n", r.theirName())
	for _, key := range environmentKeys(r.Environment, peer.Environment) {
		ours, theirs, mark := r.Environment[key], peer.Environment[key], " "
		if len(peer.Environment) == 0 {
			theirs = "(unknown)"
		} else if !redact.MayBeEqual(ours, theirs, true) {
			mark = "!"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", mark, term.Safe(key), shownValue(ours), shownValue(theirs))
	}
	for _, other := range r.Peers {
		if other.Peer == peer.Peer || len(other.Environment) == 0 {
			continue
		}
		fmt.Fprintf(table, "\nmember %s, %s\n", other.Peer, other.stance())
		for _, key := range environmentKeys(other.Environment) {
			fmt.Fprintf(table, " \t%s\t%s\n", term.Safe(key), shownValue(other.Environment[key]))
		}
	}
	_ = table.Flush() // into memory
	return out.Bytes()
}

func (p Peer) stance() string {
	switch {
	case p.Differs:
		return "disagrees with us"
	case p.Engine != nil:
		return "agrees with us"
	}
	return "not compared at this tick"
}
