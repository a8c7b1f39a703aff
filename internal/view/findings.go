package view

import (
	"slices"
	"strings"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	leadsMost = 8
	rowsMost  = 16
	notesMost = 6
	namesMost = 16
)

// Findings is what a page says of an analysed report: worded, and with every text and list cut to size.
type Findings struct {
	model.Window
	Headline string       `json:"headline"`
	Leads    []Lead       `json:"leads,omitempty"`
	Sides    render.Sides `json:"sides"`
	Replay   bool         `json:"replay,omitempty"`
	// Authorities counts the states that an authority had.
	Authorities int      `json:"authorities,omitempty"`
	Differing   []string `json:"differing,omitempty"`
	Contrib     string   `json:"contrib,omitempty"`
	// Checkpoint is the first that differs, and Call where the traces part, if that means something.
	Checkpoint string `json:"checkpoint,omitempty"`
	Call       *Step  `json:"call,omitempty"`
	// Trace and Input are the first that differ.
	Trace *Step `json:"trace,omitempty"`
	Input *Step `json:"input,omitempty"`
	Fields
	// BothStates are at hand, and were Compared unless one cannot be read.
	BothStates bool        `json:"bothStates,omitempty"`
	Compared   bool        `json:"compared,omitempty"`
	Origin     *Origin     `json:"origin,omitempty"`
	MetAgain   *model.Tick `json:"metAgain,omitempty"`
}

// Lead is an analysis.Lead in words.
type Lead struct {
	Kind       string `json:"kind"`
	Confidence string `json:"confidence"`
	Text       string `json:"text"`
	Next       string `json:"next,omitempty"`
}

// Step is the place of an analysis.StepDifference.
type Step struct {
	Tick    model.Tick `json:"tick"`
	Index   int        `json:"index,omitempty"`
	Site    string     `json:"site,omitempty"`
	Scope   string     `json:"scope,omitempty"`
	Entity  string     `json:"entity,omitempty"`
	Routine bool       `json:"routine,omitempty"`
}

// Fields has Rows for some of the Total that differ at a tick.
type Fields struct {
	Total int   `json:"total,omitempty"`
	Rows  []Row `json:"rows,omitempty"`
}

// Row is one differing field.
type Row struct {
	Path   string   `json:"path"`
	Notes  []string `json:"notes,omitempty"`
	Agreed string   `json:"agreed,omitempty"`
	Ours   string   `json:"ours"`
	Theirs string   `json:"theirs"`
}

// Origin is an analysis.Origin.
type Origin struct {
	Tick  model.Tick `json:"tick"`
	Exact bool       `json:"exact,omitempty"`
	Fields
	Unhashed []string    `json:"unhashed,omitempty"`
	MetAgain *model.Tick `json:"metAgain,omitempty"`
}

// FindingsOf compares no state.
func FindingsOf(r *bundle.Report) Findings {
	headline, leads := render.ForThirdParty(r)
	f := Findings{
		Window: analysis.WindowOf(r), Headline: line(headline), Sides: render.SidesOf(r), Replay: r.Source == bundle.SourceReplay,
		Authorities: analysis.Authorities(r), Differing: phrases(r.Differing, namesMost), Contrib: phrase(r.Contrib),
		Trace: stepOf(r.Trace), Input: stepOf(r.Input), MetAgain: r.MetAgain,
		BothStates: r.Detail.Local && r.Detail.Peer, Compared: analysis.Reported(r).Fields != nil,
	}
	f.Fields = f.fieldsOf(r.Differences, r.DifferenceCount)
	for _, lead := range leads[:min(len(leads), leadsMost)] {
		f.Leads = append(f.Leads, Lead{phrase(string(lead.Kind)), phrase(string(lead.Confidence)), line(lead.Text), line(lead.Next)})
	}
	if len(leads) > 0 {
		grounds := leads[0].RestsOn
		if f.Checkpoint = phrase(grounds.System); leads[0].Kind != analysis.Input && grounds.Step != nil && grounds.Step.Site != "" {
			f.Call = stepOf(grounds.Step)
		}
	}
	if o := r.Origin; o != nil {
		f.Origin = &Origin{o.Tick, o.Exact, f.fieldsOf(o.Differences, o.DifferenceCount), phrases(o.Unhashed, namesMost), o.MetAgain}
	}
	return f
}

func (f *Findings) fieldsOf(changes []diff.Change, total int) Fields {
	fields := Fields{Total: total}
	for _, c := range diff.Varied(changes, rowsMost) {
		fields.Rows = append(fields.Rows, rowOf(c, f.Sides))
	}
	return fields
}

func rowOf(c diff.Change, sides render.Sides) Row {
	c = c.Padded()
	// Of a long text the sides show where they differ, and Agreed only how it begins.
	if c.Where != "" && strings.HasPrefix(c.Ours, "…") {
		c.Agreed = ""
	}
	if c.New && !slices.Contains(c.Notes, "new") {
		c.Notes = append([]string{"new"}, c.Notes...)
	}
	if c.Entity != "" && !slices.Contains(c.Notes, c.Entity) {
		c.Notes = append([]string{c.Entity}, c.Notes...)
	}
	return Row{phrase(c.Path), phrases(sides.Notes(c.Notes[:min(len(c.Notes), notesMost)]), notesMost), phrase(c.Agreed), phrase(c.Ours), phrase(c.Theirs)}
}

func stepOf(d *analysis.StepDifference) *Step {
	if d == nil {
		return nil
	}
	return &Step{d.Tick, d.Index, phrase(d.Site), phrase(d.Scope), phrase(d.Entity), d.Routine}
}

func line(text string) string   { return term.Clip(term.Safe(text), 1000) }
func phrase(text string) string { return term.Clip(term.Safe(text), 200) }

func phrases(texts []string, most int) (cut []string) {
	for _, text := range texts[:min(len(texts), most)] {
		cut = append(cut, phrase(text))
	}
	return cut
}
