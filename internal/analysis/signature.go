package analysis

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// signatureVersion changes whenever the ranking would sign some evidence differently.
const signatureVersion = "v1"

// symptoms is what all states of a desync show, without anything that depends
// on which side is ours, or on the values and indexes of one match.
type symptoms struct {
	*Report
	inputsDiffer bool
	// sites are where traces part, and extraSites those that only one side called.
	sites, extraSites []string
	paths             []string
	pathsBy           map[diff.Trait][]string
}

func symptomsOf(r *Report, contrasts []contrast) *symptoms {
	s := &symptoms{Report: r, pathsBy: map[diff.Trait][]string{}}
	for _, c := range contrasts {
		s.inputsDiffer = s.inputsDiffer || c.input.counts()
		if c.trace.counts() {
			if s.sites = append(s.sites, stableSite(c.trace.Site)); c.trace.OnlyOn != "" {
				s.extraSites = append(s.extraSites, stableSite(c.trace.Site))
			}
		}
		if c.fields == nil {
			continue
		}
		for _, row := range c.fields.Paths {
			if row.Trait != diff.Spelling {
				s.pathsBy[row.Trait] = append(s.pathsBy[row.Trait], row.Path)
				s.paths = append(s.paths, row.Path)
			}
		}
	}
	if slices.Contains(s.paths, diff.Elsewhere) {
		s.paths = []string{diff.Elsewhere} // which paths were counted depends on the side
	}
	return s
}

// sign names the bug by the first cause in the ranking that would be the same in another match.
func (s *symptoms) sign(game string) (cause, signature string) {
	for _, rank := range ranking {
		if rank.marks == nil {
			continue
		}
		if marks, ok := rank.marks(s); ok {
			marks = slices.Compact(slices.Sorted(slices.Values(marks)))
			return rank.word, signatureVersion + "-" + Digest(append([]string{game, rank.word}, marks...))
		}
	}
	return "", ""
}

// Digest is the 16 hex digits that signatures and derived incident ids are made of.
func Digest(parts []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

func (s *symptoms) test() ([]string, bool) { return nil, s.Test && len(s.paths) == 0 }

func (s *symptoms) input() ([]string, bool) { return nil, s.inputsDiffer }

// lateStart has no marks, since the fields that a bad load has reached vary with the moment.
// It groups and does not blame, and version 1 does so without the proof that a lead needs.
func (s *symptoms) lateStart() ([]string, bool) {
	starts := []*uint32{s.FirstTick}
	for _, peer := range s.Peers {
		if peer.Differs || peer.Engine != nil {
			starts = append(starts, peer.FirstTick)
		}
	}
	return nil, slices.ContainsFunc(starts, s.isTick) && slices.ContainsFunc(starts, s.isEarlier)
}

func (s *symptoms) blindSpot() ([]string, bool) {
	blind := s.occasionalContributor()
	if blind == nil {
		return nil, false
	}
	return append(mapped(s.paths, owner), withoutTokens(blind.Name)), true
}

func (s *symptoms) order() ([]string, bool) { return ifAny(s.pathsBy[diff.Order]) }

func (s *symptoms) extraCall() ([]string, bool) { return ifAny(s.extraSites) }

// tracesPart yields to fields: which traced call first meets a wrong value varies from match to match.
func (s *symptoms) tracesPart() ([]string, bool) {
	return s.sites, len(s.sites) > 0 && len(s.paths) == 0
}

func (s *symptoms) nonFinite() ([]string, bool) {
	return ifAny(mapped(s.pathsBy[diff.NonFinite], withoutAxis))
}

func (s *symptoms) overflow() ([]string, bool) { return ifAny(s.pathsBy[diff.Overflow]) }

func (s *symptoms) rounding() ([]string, bool) {
	rounded := slices.Concat(s.pathsBy[diff.Rounding], s.pathsBy[diff.SignedZero])
	return mapped(rounded, owner), len(s.paths) > 0 && len(rounded) == len(s.paths)
}

func (s *symptoms) value() ([]string, bool) { return ifAny(s.paths) }

func (s *symptoms) hashes() ([]string, bool) {
	return mapped(append([]string{s.Contrib}, s.Differing...), withoutTokens), true
}

func ifAny(marks []string) ([]string, bool) { return marks, len(marks) > 0 }

func mapped(texts []string, change func(string) string) []string {
	changed := make([]string, len(texts))
	for i, text := range texts {
		changed[i] = change(text)
	}
	return changed
}

var (
	firstEntity = regexp.MustCompile(`^.*?(\[\]|\*)`)
	axis        = regexp.MustCompile(`(\.[xyzwXYZW]|\[\])$`)
	token       = regexp.MustCompile(`hash:[0-9a-f]{8}|%[A-Z]+%`)
	fileAndLine = regexp.MustCompile(`(\.\w+)[:(]\d+(:\d+)?\)?`)
	siteIndex   = regexp.MustCompile(`\[\d+\]|#\d+`)
)

// owner cuts a path back to its entity, for causes that reach a varying choice of an entity's fields.
func owner(path string) string {
	if entity := firstEntity.FindString(path); entity != "" {
		return entity
	}
	return withoutAxis(path)
}

func withoutAxis(path string) string { return axis.ReplaceAllString(path, "") }

func withoutTokens(text string) string { return token.ReplaceAllString(text, "*") }

// stableSite drops what moves between builds. A line number stays if only it tells the calls in a file apart.
func stableSite(site string) string {
	site = siteIndex.ReplaceAllString(withoutTokens(siteKey(site)), "")
	if withoutLine := fileAndLine.ReplaceAllString(site, "$1"); strings.ContainsAny(withoutLine, " :(@") {
		return withoutLine
	}
	return site
}
