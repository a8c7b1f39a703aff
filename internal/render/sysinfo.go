package render

import (
	"bytes"
	"cmp"
	"fmt"
	"text/tabwriter"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render/term"
)

func shownValue(value string) string { return term.Safe(cmp.Or(value, diff.None)) }

// Sysinfo is sysinfo.txt. It sets our environment beside the peer's, and lists the other members' below.
func Sysinfo(r *analysis.Report) []byte {
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	peer := analysis.PeerOf(r)
	fmt.Fprintf(table, " \tkey\tours\t%s\n", theirName(r))
	for _, key := range analysis.EnvironmentKeys(r.Environment, peer.Environment) {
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
		fmt.Fprintf(table, "\nmember %s, %s\n", other.Peer, agreesOrNot(other))
		for _, key := range analysis.EnvironmentKeys(other.Environment) {
			fmt.Fprintf(table, " \t%s\t%s\n", term.Safe(key), shownValue(other.Environment[key]))
		}
	}
	_ = table.Flush() // into memory
	return out.Bytes()
}

func agreesOrNot(p analysis.Peer) string {
	switch {
	case p.Differs:
		return "disagrees with us"
	case p.Engine != nil:
		return "agrees with us"
	}
	return "not compared at this tick"
}
