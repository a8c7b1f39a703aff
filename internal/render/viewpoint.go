package render

import (
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
)

// Viewpoint is where the reader of a finding stands, and so what its two sides are called.
type Viewpoint struct {
	Sides
	// outside is a reader for whom neither side is "ours".
	outside bool
}

// AsWriter is the viewpoint of whoever made the report: a machine in the match, or a replay.
func AsWriter(r *analysis.Report) Viewpoint {
	if r.Source == analysis.SourceReplay {
		return Viewpoint{Sides: Sides{Ours: "this run", Theirs: theirName(r)}}
	}
	return Viewpoint{Sides: Sides{Ours: "this machine", Theirs: "the peer"}}
}

// ForThirdParty words a stored report's findings afresh, from its typed keys.
func ForThirdParty(r *analysis.Report) (headline string, leads []analysis.Lead) {
	if r.Signature == "" { // Its states were never compared.
		return "the hashes differ", nil
	}
	found := analysis.Reported(r)
	asThirdParty(r).Word(found)
	return found.Headline, found.Leads
}

// asThirdParty is the viewpoint of a reader who sits at none of the machines, as on the hub.
func asThirdParty(r *analysis.Report) Viewpoint { return Viewpoint{SidesOf(r), true} }

// side names analysis.Ours or analysis.Theirs.
func (v Viewpoint) side(side string) string {
	if side == analysis.Ours {
		return v.Ours
	}
	return v.Theirs
}

// other names the side opposite to the given one.
func (v Viewpoint) other(side string) string {
	if side == analysis.Ours {
		return v.Theirs
	}
	return v.Ours
}

func (v Viewpoint) stateOf(name, whose string) string {
	if v.outside {
		return "the state of " + name
	}
	return whose + " state"
}

func capitalized(name string) string { return strings.ToUpper(name[:1]) + name[1:] }

// theirName tells the writer's peer from the other members.
func theirName(r *analysis.Report) string {
	if r.Source == analysis.SourceReplay && r.Course != nil && r.Course.Proven {
		return "plain play"
	}
	if analysis.AgainstReference(r) {
		return "the reference"
	}
	if r.Source == analysis.SourceReplay {
		return "the recording"
	}
	return strings.TrimSpace("peer " + r.Peer)
}
