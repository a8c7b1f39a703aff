package web

import (
	"fmt"
	"math"
	"strconv"

	"github.com/wsxd/wsxd/internal/hub/store"
)

// fewMatches is the size below which a sample is shown as its counts, and compared with no other.
const fewMatches = 20

// desyncRate is a share of matches, with the range in which the true rate lies at 95% confidence.
type desyncRate struct {
	Desynced, Matches int
	share, low, high  float64
}

// rateOf takes Wilson's interval, which stays sound at small samples and at none or all.
func rateOf(desynced, matches int) desyncRate {
	const z = 1.96
	r := desyncRate{Desynced: desynced, Matches: matches, high: 1}
	if n := float64(matches); n > 0 {
		r.share = float64(desynced) / n
		middle, half := r.share+z*z/(2*n), z*math.Sqrt(r.share*(1-r.share)/n+z*z/(4*n*n))
		r.low, r.high = max(0, (middle-half)/(1+z*z/n)), min(1, (middle+half)/(1+z*z/n))
	}
	if desynced == 0 {
		r.low = 0 // not a rounding error above it
	}
	return r
}

// Few says that the rate means little.
func (r desyncRate) Few() bool { return r.Matches < fewMatches }

// Percent words the rate, and Range its interval.
func (r desyncRate) Percent() string { return percent(r.share) + "%" }
func (r desyncRate) Range() string   { return percent(r.low) + "–" + percent(r.high) + "%" }

// percent keeps two digits, so that only none reads as 0 and only all as 100.
func percent(share float64) string {
	switch {
	case share == 0:
		return "0"
	case share > 0.99 && share < 1-1e-9:
		return ">99"
	}
	return strconv.FormatFloat(100*share, 'f', max(0, 1-int(math.Floor(math.Log10(100*share)))), 64)
}

// change is how a build's rate stands to that of the build before.
type change struct {
	Verdict, Tone string
	Build         string
	Rate          desyncRate
}

// changeFrom names a direction only if Newcombe's 95% interval for the difference leaves out zero.
func changeFrom(before *store.MatchBuild, now desyncRate) *change {
	if before == nil || now.Matches == 0 {
		return nil
	}
	was := rateOf(before.Desynced, before.Matches)
	c := &change{Build: before.Build, Rate: was}
	switch {
	case now.Few() || was.Few():
		c.Verdict = "Too few to tell"
	case now.share-was.share > math.Hypot(now.share-now.low, was.high-was.share):
		c.Verdict, c.Tone = "Higher", "bad"
	case was.share-now.share > math.Hypot(now.high-now.share, was.share-was.low):
		c.Verdict, c.Tone = "Lower", "good"
	default:
		c.Verdict = "No clear change"
	}
	return c
}

func (r desyncRate) describe() string {
	return fmt.Sprintf("%s of %s desynced; the true rate is likely %s", number(r.Desynced), matchCount(r.Matches), r.Range())
}

func matchCount(n int) string {
	if n == 1 {
		return "1 match"
	}
	return number(n) + " matches"
}
