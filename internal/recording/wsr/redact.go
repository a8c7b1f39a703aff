package wsr

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/states"
)

// maxStatesRedacted bounds the JSON of the every-tick states in one copy, and so the time that it takes.
const maxStatesRedacted = 2 << 30

// Redactor is a *redact.Redactor, or one that remembers what it has done.
type Redactor interface {
	JSONValues(doc []byte, keyDepth int, ownValues ...string) ([]byte, error)
	String(value string) string
	Value(name, value string) string
	Key(key string) string
	Player(name string) string
	PathKeys(doc []byte) []byte
}

// Redaction says what Redact did.
type Redaction struct {
	// Setup and Inputs report that those were changed, which marks the copy.
	Setup, Inputs bool
	// Cut reports that the copy ends early, at LastTick, for lack of room.
	Cut      bool
	LastTick uint32
	// LeftOut lists the tags of chunks that could not be redacted or did not fit.
	LeftOut []string
	// StatesMissing reports that the copy has only some of the states that were kept of every tick.
	StatesMissing bool
	// Source holds the marks that the original had.
	Source Marks
}

// Absent words what the copy lacks of a match that is known to have reached a
// tick, and is "" if it lacks nothing.
func (r Redaction) Absent(reached uint32) string {
	var parts []string
	switch {
	case r.Cut:
		parts = append(parts, fmt.Sprintf("the ticks after %d did not fit", r.LastTick))
	case r.Source.Cut:
		parts = append(parts, fmt.Sprintf("the ticks after %d were not recorded, at the size limit", r.LastTick))
	case r.LastTick < reached:
		parts = append(parts, fmt.Sprintf("the recording stops at tick %d", r.LastTick))
	}
	if r.Source.LostFrom != nil {
		parts = append(parts, fmt.Sprintf("ticks from %d on were lost before they were recorded", *r.Source.LostFrom))
	}
	if r.StatesMissing {
		parts = append(parts, "only some of the states of every tick are included")
	}
	if len(r.LeftOut) > 0 {
		parts = append(parts, "chunks that could not be redacted or did not fit were left out: "+strings.Join(r.LeftOut, ", "))
	}
	return strings.Join(parts, "; ")
}

// Redact streams a redacted and finished copy of src, which may be unfinished
// or damaged. The copy has at most maxBytes (0: no limit), and keeps the start,
// which a replay needs.
func Redact(dst io.Writer, src io.Reader, r Redactor, maxBytes int64) (Redaction, error) {
	s, err := newScanner(src)
	if err != nil {
		return Redaction{}, err
	}
	w, err := NewWriter(dst, redactHeader(s.header, r), maxBytes)
	if err != nil {
		return Redaction{}, err
	}
	c := copier{Redactor: r, from: s, to: w}
	for !c.result.Cut && s.next() {
		if err := c.copyChunk(); errors.Is(err, ErrFull) {
			c.result.Cut = true
		} else if err != nil {
			return c.result, err
		}
	}
	if err := w.FlushStates(); err != nil {
		return c.result, err
	}
	c.result.StatesMissing = w.statesMissing || c.result.Source.StatesMissing
	return c.result, w.Finish(Marks{Cut: c.result.Cut, SourceDamaged: s.damage != nil}, c.ending.Reason)
}

func redactHeader(h Header, r Redactor) Header {
	h.Redacted, h.Player, h.FieldTypes = true, r.Player(h.Player), r.PathKeys(h.FieldTypes)
	for _, text := range []*string{&h.Build, &h.Content, &h.Game, &h.Match} {
		*text = r.String(*text)
	}
	redactEach(h.Components, r.String)
	redactEach(h.Compare, r.String)
	for i := range h.Contributors {
		h.Contributors[i].Name = r.String(h.Contributors[i].Name)
	}
	env := make(map[string]string, len(h.Env))
	for key, value := range h.Env {
		if gameKey, ok := strings.CutPrefix(key, "env."); ok {
			key = "env." + r.Key(gameKey)
		}
		env[key] = r.Value(key, value)
	}
	h.Env = env
	return h
}

func redactEach(texts []string, with func(string) string) {
	for i, text := range texts {
		texts[i] = with(text)
	}
}

type copier struct {
	Redactor
	from   *scanner
	to     *Writer
	result Redaction
	ending ending
	states stateReader
	// stateBytes counts the states that were unpacked.
	stateBytes int64
}

// copyChunk returns only errors of writing. A bad chunk ends the scan.
func (c *copier) copyChunk() error {
	s := c.from
	switch s.tag {
	case tagTicks:
		_, span, count, ok := s.ticks()
		if !ok || count == 0 {
			return nil
		}
		err := c.to.writeWhole(s.tag, span, s.whole)
		if err == nil {
			c.result.LastTick = span.to
		}
		return err
	case tagContributors, tagSeeds, tagDraws: // only numbers
		if _, ok := s.payload(); ok {
			return c.to.writeWhole(s.tag, tickRange{}, s.whole)
		}
	case tagSetup:
		return c.copySetup()
	case tagInputs:
		return c.copyInputs()
	case tagDetail:
		return c.copyDetail()
	case tagStates:
		return c.copyStates()
	case tagDivergence, tagCheck, tagMarks:
		return c.copyEvent()
	case tagEnding:
		if s.decode(&c.ending) && !slices.Contains([]string{EndMatch, EndCrash, EndReplaced, EndStopped}, c.ending.Reason) {
			c.ending.Reason = "other"
		}
	default:
		c.leaveOut()
	}
	return nil
}

func (c *copier) leaveOut() {
	const maxNamed = 16
	if tag := strings.ToValidUTF8(c.from.tag, "?"); !slices.Contains(c.result.LeftOut, tag) && len(c.result.LeftOut) < maxNamed {
		c.result.LeftOut = append(c.result.LeftOut, tag)
	}
}

// json returns nil for what cannot be redacted.
func (c *copier) json(doc []byte, ownKeyDepth int) []byte {
	redacted, err := c.JSONValues(doc, ownKeyDepth)
	if err != nil {
		c.leaveOut()
	}
	return redacted
}

func (c *copier) copySetup() error {
	setup, ok := c.from.payload()
	if !ok {
		return nil
	}
	redacted := c.json(setup, 0)
	if !bytes.Equal(redacted, setup) {
		c.result.Setup = true
		if err := c.to.Mark(Marks{SetupRedacted: true}); err != nil || redacted == nil {
			return err
		}
	}
	return c.to.Setup(redacted)
}

func (c *copier) copyInputs() error {
	var out []byte
	var span tickRange
	var firstChanged *uint32
	ok := c.from.inputs(func(input Input) {
		redacted := c.json(input.Value, 0)
		if firstChanged == nil && !bytes.Equal(redacted, input.Value) {
			firstChanged = new(input.Tick)
		}
		if len(out) == 0 {
			span.from = input.Tick
		}
		out, span.to = appendInput(out, Input{input.Tick, redacted}), input.Tick
	})
	switch {
	case !ok:
		return nil
	case firstChanged == nil:
		return c.to.writeWhole(tagInputs, span, c.from.whole)
	case !c.result.Inputs:
		c.result.Inputs = true
		if err := c.to.Mark(Marks{InputsRedactedFrom: firstChanged}); err != nil {
			return err
		}
	}
	return c.to.write(tagInputs, span, out)
}

func (c *copier) copyDetail() error {
	d, ok := c.from.detail()
	if !ok {
		return nil
	}
	var err error
	if redacted := (Detail{d.Tick, c.json(d.State, 0), c.json(d.Trace, 1)}); bytes.Equal(redacted.State, d.State) && bytes.Equal(redacted.Trace, d.Trace) {
		err = c.to.writeWhole(tagDetail, tickRange{d.Tick, d.Tick}, c.from.whole)
	} else {
		err = c.to.Detail(redacted)
	}
	if errors.Is(err, ErrFull) { // later ticks may still fit
		c.leaveOut()
		return nil
	}
	return err
}

// copyStates makes new patches between the redacted states, so that nothing of the old ones gets out.
func (c *copier) copyStates() (writeErr error) {
	c.from.eachState(func(stored *storedState) error {
		if writeErr != nil {
			return nil
		}
		if c.to.states.cut || c.stateBytes > maxStatesRedacted {
			writeErr = c.to.MarkStatesMissing()
			return nil
		}
		c.states.take(stored)
		text, err := c.states.rebuild(stored)
		if err != nil {
			return err
		}
		detail, watch, err := text.JSON()
		if c.stateBytes += int64(max(len(text.Bytes), len(detail)+len(watch))); err != nil {
			c.leaveOut()
		} else if text = states.TextOf(c.json(detail, 0), c.json(watch, 0)); len(text.Bytes) > states.MaxText {
			c.leaveOut()
		} else {
			writeErr = c.to.State(stored.tick, text, c.json(stored.trace, 1))
		}
		return nil
	})
	return writeErr
}

func (c *copier) copyEvent() error {
	var (
		divergence Divergence
		check      model.Check
		marks      Marks
	)
	switch s := c.from; {
	case s.tag == tagDivergence && s.decode(&divergence):
		redactEach(divergence.Peers, c.Player)
		redactEach(divergence.Differing, c.String)
		divergence.Contrib = c.String(divergence.Contrib)
		return c.to.Divergence(divergence)
	case s.tag == tagCheck && s.decode(&check):
		for i, reason := range check.Reasons {
			check.Reasons[i] = model.Reason{Code: c.String(reason.Code), Text: c.String(reason.Text)}
		}
		return c.to.Check(check)
	case s.tag == tagMarks && s.decode(&marks):
		s.decode(&c.result.Source)
		return c.to.Mark(marks)
	}
	return nil
}
