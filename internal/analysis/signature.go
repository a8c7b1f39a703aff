package analysis

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/lazy"
)

// signatureVersion changes whenever the ranking would sign some evidence differently.
const signatureVersion = "v2-"

// IsCurrent reports whether a signature was made by the present rule.
func IsCurrent(signature string) bool { return strings.HasPrefix(signature, signatureVersion) }

// Values of Report.Cause. They go into signatures, so they never change.
const (
	ByTest       = "test"
	BySetup      = "setup"
	ByInput      = "input"
	ByFirstTick  = "first-tick"
	ByOrigin     = "origin"
	ByBlindSpot  = "blind-spot"
	ByNonFinite  = "non-finite"
	ByOverflow   = "overflow"
	ByDrift      = "drift"
	ByIDs        = "ids"
	ByOrder      = "order"
	ByTrace      = "trace"
	ByDraws      = "draws"
	ByCheckpoint = "checkpoint"
	ByValue      = "value"
	ByHash       = "hash"
)

// Calls that only a line number tells apart are one bug if they lie in one section of their file. A
// call within nearEdge lines of another section may move there in the next build, and is akin to it.
const sectionLines, nearEdge = 230, 40

// mark is what would be the same in another match of a bug: nothing that depends on which
// side is ours, on the machines, or on the values and indexes of one match.
type mark struct {
	word  string
	names []string
	// line is 0 unless the names need it.
	line int
}

func (c *cause) signed(word string, names ...string) *cause {
	c.mark = &mark{word: word, names: names}
	return c
}

// signedBy marks a field, unless a checkpoint names the system: that and the field's owner stay when the side effects vary.
func (c *cause) signedBy(p *pair, field *diff.Change) *cause {
	if system := p.system(); system != "" && len(p.changes) > 0 {
		return c.signed(ByCheckpoint, system, owner(p.key.Pattern))
	} else if system != "" {
		return c.signed(ByCheckpoint, system)
	}
	return c.signed(ByValue, withoutAxis(field.Pattern))
}

// signedAt marks a call by its site and its nearest caller; those further out vary with the way there.
func (c *cause) signedAt(entry StepLine) *cause {
	site := siteIndex.Get().ReplaceAllString(siteKey(entry.site()), "")
	bare := fileAndLine.Get().ReplaceAllString(site, "$1")
	c.signed(ByTrace, bare)
	if scope := entry.scope(); len(scope) > 0 {
		nearest := mapped(scope[max(len(scope)-2, 0):], func(name string) string {
			return fileAndLine.Get().ReplaceAllString(siteIndex.Get().ReplaceAllString(siteKey(name), ""), "$1")
		})
		c.mark.names = append(c.mark.names, strings.Join(nearest, ScopeMark))
	} else if found := fileAndLine.Get().FindStringSubmatch(site); found != nil && !strings.ContainsAny(bare, " :(@") {
		c.mark.line, _ = strconv.Atoi(found[2])
	}
	return c
}

// sign returns the signature, and the one that the bug would have if its call moved a few lines, if that is another.
func (m *mark) sign(game string) (signature, akin string) {
	word := m.word
	if word == ByFirstTick {
		word = ByValue // in another match, the same bad load may show some ticks later
	}
	at := func(line int) string {
		names := slices.Compact(slices.Sorted(slices.Values(mapped(m.names, withoutTokens))))
		return signatureVersion + Digest(slices.Concat([]string{game, word, strconv.Itoa(line / sectionLines)}, names))
	}
	signature = at(m.line)
	for _, moved := range []int{m.line - nearEdge, m.line + nearEdge} {
		if other := at(moved); other != signature {
			akin = other
		}
	}
	return signature, akin
}

// Digest is the 16 hex digits that signatures and derived incident ids are made of.
func Digest(parts []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

var (
	firstEntity = lazy.Regexp(`^.*?(\[\]\.|\*)`)
	axis        = lazy.Regexp(`(\.[xyzwXYZW]|\[\])$|(\.(?:[vda]|mom|pos|vel|dir)|[a-z]_)[xyz]$|([a-z])[XYZ]$`)
	token       = lazy.Regexp(`hash:[0-9a-f]{8}|%[A-Z]+%`)
	siteIndex   = lazy.Regexp(`\[\d+\]|#\d+`)
)

// owner cuts a path back to its entity, for causes that reach a varying choice of an entity's fields.
func owner(path string) string {
	if entity := firstEntity.Get().FindString(path); entity != "" {
		return entity
	}
	top, _, _ := strings.Cut(path, ".")
	return withoutAxis(top)
}

// withoutAxis makes one name of x and y, vx and vy, or posX and posY.
func withoutAxis(path string) string {
	return axis.Get().ReplaceAllStringFunc(path, func(end string) string {
		if end == "[]" {
			return ""
		}
		return end[:len(end)-1] + "x"
	})
}

func withoutTokens(text string) string { return token.Get().ReplaceAllString(text, "*") }
