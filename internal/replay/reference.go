package replay

import (
	"fmt"
	"strings"

	"github.com/wsxd/wsxd/internal/render"
)

// Reference is what running a good build beside the game showed.
type Reference struct {
	// Verdict, Summary and DivergedTick hold the reference to the recording.
	Verdict      string  `json:"verdict"`
	Summary      string  `json:"summary"`
	DivergedTick *uint32 `json:"divergedTick"`

	// ComparedBy is "hashes", "states" or "nothing".
	ComparedBy string `json:"comparedBy"`
	Compared   int64  `json:"compared"`
	// Agrees says that the two builds are shown to agree on every recorded tick, and Relation words how they relate.
	Agrees   bool   `json:"agrees"`
	Relation string `json:"relation"`
	// Divergence is the first tick at which the game ("ours") left the reference ("theirs").
	Divergence *Divergence `json:"divergence"`
}

func referenceError(err error) error { return fmt.Errorf("--reference: %w", err) }

// newReference pairs the attempt with one of the good build, which the pair alone paces.
func (a *attempt) newReference() (*attempt, error) {
	r := &replayer{
		Config: Config{
			Recording: a.Recording, Game: a.Reference, Env: a.Env, AllowOtherBuild: a.AllowOtherBuild, NoInputs: a.NoInputs,
			GameExitOK: a.GameExitOK, Timeout: a.Timeout, Web: a.Web.OnFreePort(),
		},
		start: a.start, summary: a.summary, playable: a.playable, startedAt: a.startedAt, machine: a.machine,
		anyBuild: true, unbundled: true, unattended: true,
	}
	if strings.HasPrefix(a.Socket, "tcp:") {
		r.Socket = "tcp:127.0.0.1:0"
	}
	reference, err := r.newAttempt(false)
	if err != nil {
		return nil, err
	}
	a.pair = newPair(a, reference)
	reference.pair = a.pair
	return reference, nil
}

// conclude follows that of both attempts, and revises the game's result.
func (p *pair) conclude() {
	a, theirs := p.ours.attempt, p.theirs.result
	r, ref := a.result, p.describe()
	r.Reference, r.Interrupted = ref, r.Interrupted || a.match != nil && theirs.Interrupted
	if d, better := r.Divergence, p.divergence; d != nil && better != nil && better.Bundle != "" && better.Tick == d.Tick {
		// The reference speaks for the recording only as long as it matches that.
		if d.shareBundle(better); p.theirs.checker.lastValid != nil && *p.theirs.checker.lastValid >= d.Tick && better.Diff != nil {
			d.DiffTick, d.Diff = better.DiffTick, better.Diff
		}
	} else if a.postponed != nil {
		a.bundleWithRecording(a.postponed)
	}
	a.noteOneSided(&p.states)
	if p.byHashes && p.divergence == nil && p.origin != nil {
		a.note("The states or the watch of the two builds differ from tick %d on, although their hashes agree.", *p.origin)
	}
	if a.match != nil {
		p.judge(r, ref)
	}
	r.Passed = r.Verdict == VerdictMatch
}

func (p *pair) describe() *Reference {
	theirs := p.theirs.result
	ref := &Reference{Verdict: theirs.Verdict, Summary: theirs.Summary, ComparedBy: "nothing", Divergence: p.divergence}
	if theirs.Passed {
		ref.Summary = fmt.Sprintf("It matches the recording on all %d ticks.", theirs.Ticks)
	} else if d := theirs.Divergence; d != nil {
		ref.Summary, ref.DivergedTick = "It differs from the recording "+render.Where(d.Window)+".", &d.Tick
	}
	var by, doubt string
	ticks := p.ours.playable.ticks
	switch {
	case p.ticks == 0:
		ref.Relation = "The two builds were not compared: there is no tick that both played."
		return ref
	case p.byHashes:
		ref.ComparedBy, ref.Compared, by = "hashes", p.hashes.Compared, "by their hashes"
		if !p.hashes.WithMods && p.states.doubt(ticks) != "" {
			doubt = "their contributors cannot be compared, and " + p.states.doubt(ticks)
		}
	default:
		by = fmt.Sprintf("by their states, since their hash versions are %d and %d", p.ours.match.Begin.HashVersion, p.theirs.match.Begin.HashVersion)
		if ref.Compared, doubt = p.states.compared, p.states.doubt(ticks); ref.Compared > 0 {
			ref.ComparedBy = "states"
		}
	}
	if played := min(p.ours.checker.played, p.theirs.checker.played); played < ticks {
		doubt = fmt.Sprintf("one of them played only %d of the %d ticks", played, ticks)
	}
	switch {
	case p.divergence != nil:
		ref.Relation = fmt.Sprintf("The game and the reference differ %s, compared %s.", render.Where(p.divergence.Window), by)
	case doubt != "":
		ref.Relation = fmt.Sprintf("The two builds were compared %s, and are not shown to agree: %s.", by, doubt)
	default:
		ref.Agrees, ref.Relation = true, fmt.Sprintf("The two builds agree with each other on all %d ticks, compared %s.", ticks, by)
	}
	return ref
}

func (p *pair) judge(r *Result, ref *Reference) {
	strays, byHashes := ref.DivergedTick != nil, p.ours.checker.comparing
	switch d := p.divergence; {
	case r.Verdict == VerdictDiverged && strays:
		r.Summary += " The reference does not match the recording either. " + ref.Relation
		r.Next = "Name a build that matches the recording. If none does, look at what the recorded machine had otherwise: `wsxd inspect` shows the bundle's leads."
	case r.Verdict == VerdictDiverged:
	case d != nil && r.Verdict == VerdictMatch:
		r.Verdict, r.Summary = VerdictReferenceDiffers, ref.Relation+" The game does what the recording did, and the reference does not."
	case d != nil:
		r.Verdict, r.Summary = VerdictReferenceDiffers, ref.Relation
	case ref.Agrees && !byHashes && ref.Verdict == VerdictMatch:
		r.Verdict, r.Summary, r.Next = p.ours.judgeAgreement(ref.Relation + " The reference matches the recording.")
	case strays && !byHashes:
		r.Summary += " The reference does not match the recording. " + ref.Relation
	case !byHashes:
		r.Summary += " " + ref.Relation
	case r.Verdict == VerdictMatch && !ref.Agrees:
		r.Verdict, r.Summary = VerdictNotCompared, "Not passed: the game matches the recording, but that is all. "+ref.Relation
		r.Next = "Mend the reference, or leave it out."
	}
	if d := p.divergence; d != nil && d.report != nil && len(d.report.Leads) > 0 {
		r.Next = capital(d.report.Leads[0].Next) + " `wsxd inspect` shows the leads; --break stops a debugger there."
	}
}

func capital(sentence string) string {
	if sentence == "" || sentence[0] < 'a' || sentence[0] > 'z' {
		return sentence
	}
	return strings.ToUpper(sentence[:1]) + sentence[1:]
}
