package render

import (
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
)

// Viewpoint is where the reader of a finding stands, and so what its two sides are called.
type Viewpoint struct {
	ours, theirs, ourState, theirState string
	// outside is a reader for whom neither side is "ours".
	outside bool
}

// AsWriter is the viewpoint of whoever made the report: a machine in the match, or a replay.
func AsWriter(r *analysis.Report) Viewpoint {
	if r.Source == analysis.SourceReplay {
		return Viewpoint{"this run", theirName(r), "our state", "their state", false}
	}
	return Viewpoint{"this machine", "the peer", "our state", "their state", false}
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
func asThirdParty(r *analysis.Report) Viewpoint {
	switch ours, theirs := analysis.Roles(r); {
	case r.Source == analysis.SourceReplay:
		return between("the replay", theirName(r))
	case ours == analysis.RoleMajority:
		return between("the "+RightSide(r), "the suspect")
	case theirs == analysis.RoleMajority:
		return between("the suspect", "the "+RightSide(r))
	case ours == analysis.RoleSuspect:
		return between("the suspect", "the other side")
	}
	return between("one side", "the other side")
}

func between(ours, theirs string) Viewpoint {
	return Viewpoint{ours, theirs, "the state of " + ours, "the state of " + theirs, true}
}

// side names analysis.Ours or analysis.Theirs.
func (v Viewpoint) side(side string) string {
	if side == analysis.Ours {
		return v.ours
	}
	return v.theirs
}

// other names the side opposite to the given one.
func (v Viewpoint) other(side string) string { return between(v.theirs, v.ours).side(side) }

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

// SideNames heads a report's two sides with the names that ForThirdParty gives them.
func SideNames(r *analysis.Report) (ours, theirs string) {
	v := asThirdParty(r)
	return capitalized(v.ours), capitalized(v.theirs)
}
