package transport

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	maxDelay = 10 * time.Second
	maxBurst = 10000
)

// Impairment is damage done to outgoing UDP packets, to imitate a bad network.
// The zero value does none.
type Impairment struct {
	// Loss, Duplicate and Reorder are shares of the packets, from 0 to 1.
	Loss, Duplicate, Reorder float64
	// Burst is the mean length of a run of lost packets. Zero makes losses independent.
	Burst float64
	// Each packet waits for Delay, plus or minus up to Jitter.
	Delay, Jitter time.Duration
	Blackouts     []Blackout
	// Seed makes the choices repeatable. Zero picks one at random.
	Seed uint64
}

// Blackout is a time in which every packet is lost. It repeats if Every is not zero.
type Blackout struct {
	Start, Length, Every time.Duration
}

func (b Blackout) covers(elapsed time.Duration) bool {
	since := elapsed - b.Start
	if since >= 0 && b.Every > 0 {
		since %= b.Every
	}
	return since >= 0 && since < b.Length
}

// ParseImpairment reads settings such as
//
//	loss=10%,burst=4,delay=40ms,jitter=10ms,duplicate=1%,reorder=2%,blackout=20s@1m/5m,seed=7
//
// A blackout is LENGTH@START[/EVERY], and may be given more than once. An empty text is no impairment.
func ParseImpairment(text string) (Impairment, error) {
	var m Impairment
	seen := map[string]bool{}
	for _, setting := range splitSettings(text) {
		name, value, _ := strings.Cut(setting, "=")
		if seen[name] && name != "blackout" {
			return Impairment{}, fmt.Errorf("bad impairment: %s is given twice", name)
		}
		seen[name] = true
		if err := m.set(name, value); err != nil {
			return Impairment{}, fmt.Errorf("bad impairment %.60q: %w", setting, err)
		}
	}
	if err := m.validate(); err != nil {
		return Impairment{}, err
	}
	return m, nil
}

func splitSettings(text string) []string {
	text = strings.Join(strings.Fields(strings.ToLower(tidy(text))), " ")
	if text == "none" || text == "off" {
		return nil
	}
	// A space separates settings only where a name follows it.
	var settings []string
	for _, part := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' }) {
		words := strings.Fields(strings.ReplaceAll(part, " =", "="))
		for i, word := range words {
			if i == 0 || unicode.IsLetter(rune(word[0])) && strings.Contains(word, "=") {
				settings = append(settings, word)
			} else {
				settings[len(settings)-1] += word
			}
		}
	}
	return settings
}

func (m *Impairment) set(name, value string) (err error) {
	switch name {
	case "loss":
		m.Loss, err = parseShare(value)
	case "duplicate":
		m.Duplicate, err = parseShare(value)
	case "reorder":
		m.Reorder, err = parseShare(value)
	case "delay":
		m.Delay, err = parseDuration(value)
	case "jitter":
		m.Jitter, err = parseDuration(value)
	case "burst":
		if m.Burst, err = strconv.ParseFloat(value, 64); err != nil {
			return errors.New("want the mean number of packets lost in a row, such as 4")
		}
	case "seed":
		if m.Seed, err = strconv.ParseUint(value, 10, 64); err != nil {
			return errors.New("want a whole number, such as 7")
		}
	case "blackout":
		var b Blackout
		b, err = parseBlackout(value)
		m.Blackouts = append(m.Blackouts, b)
	default:
		return errors.New("the settings are loss, burst, delay, jitter, duplicate, reorder, blackout and seed, as in loss=10%,delay=40ms")
	}
	return err
}

func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	if percent {
		// Shifting the point in the text keeps 7% and 0.07 the same number.
		number += "e-2"
	}
	share, err := strconv.ParseFloat(number, 64)
	// A bare 1 could mean 1% or all.
	if err != nil || !(share >= 0 && share <= 1) || share == 1 && !percent {
		return 0, errors.New("want a percentage from 0% to 100%, or a fraction such as 0.1")
	}
	return share, nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("want a time with its unit, such as 40ms or 20s")
	}
	return d, nil
}

func parseBlackout(text string) (Blackout, error) {
	length, when, _ := strings.Cut(text, "@")
	start, every, repeats := strings.Cut(when, "/")
	var b Blackout
	var errs [3]error
	b.Length, errs[0] = parseDuration(length)
	b.Start, errs[1] = parseDuration(start)
	if repeats {
		b.Every, errs[2] = parseDuration(every)
	}
	if errors.Join(errs[:]...) != nil {
		return b, errors.New("want LENGTH@START or LENGTH@START/EVERY, such as 20s@1m")
	}
	return b, nil
}

func (m Impairment) validate() error {
	if problem := m.problem(); problem != "" {
		return errors.New("bad impairment: " + problem)
	}
	return nil
}

func (m Impairment) problem() string {
	for _, share := range []float64{m.Loss, m.Duplicate, m.Reorder} {
		if !(share >= 0 && share <= 1) {
			return "loss, duplicate and reorder must be from 0% to 100%"
		}
	}
	for _, b := range m.Blackouts {
		if b.Start < 0 || b.Length <= 0 || b.Every != 0 && b.Every <= b.Length {
			return "a blackout must have a length, and end before it repeats"
		}
	}
	switch {
	case min(m.Delay, m.Jitter) < 0 || max(m.Delay, m.Jitter) > maxDelay:
		return fmt.Sprintf("delay and jitter must be from 0 to %v", maxDelay)
	case m.Burst == 0:
	case !(m.Burst >= 1 && m.Burst <= maxBurst):
		return fmt.Sprintf("burst must be from 1 to %d packets", maxBurst)
	case m.Loss == 0:
		return "burst needs loss, as in loss=10%,burst=4"
	case m.Loss < 1 && m.Burst < m.Loss/(1-m.Loss)-1e-9:
		return fmt.Sprintf("so much loss needs a burst of at least %.3g", m.Loss/(1-m.Loss))
	}
	return ""
}

func (m Impairment) active() bool {
	return m.Loss+m.Duplicate+m.Reorder > 0 || m.Delay+m.Jitter > 0 || len(m.Blackouts) > 0
}

// String returns text that ParseImpairment reads back.
func (m Impairment) String() string {
	var settings []string
	add := func(name string, given bool, value any) {
		if given {
			settings = append(settings, fmt.Sprint(name, "=", value))
		}
	}
	add("loss", m.Loss != 0, formatShare(m.Loss))
	add("burst", m.Burst != 0, m.Burst)
	add("delay", m.Delay != 0, m.Delay)
	add("jitter", m.Jitter != 0, m.Jitter)
	add("duplicate", m.Duplicate != 0, formatShare(m.Duplicate))
	add("reorder", m.Reorder != 0, formatShare(m.Reorder))
	for _, b := range m.Blackouts {
		add("blackout", b.Every == 0, fmt.Sprintf("%v@%v", b.Length, b.Start))
		add("blackout", b.Every != 0, fmt.Sprintf("%v@%v/%v", b.Length, b.Start, b.Every))
	}
	add("seed", m.Seed != 0, m.Seed)
	return strings.Join(settings, ",")
}

// formatShare prefers a percentage, where that reads back exactly.
func formatShare(share float64) string {
	percent := strconv.FormatFloat(share*100, 'g', 12, 64) + "%"
	if back, err := parseShare(percent); err == nil && back == share {
		return percent
	}
	return strconv.FormatFloat(share, 'g', -1, 64)
}

// UnmarshalText is ParseImpairment for flag and configuration libraries.
func (m *Impairment) UnmarshalText(text []byte) (err error) {
	*m, err = ParseImpairment(string(text))
	return err
}
