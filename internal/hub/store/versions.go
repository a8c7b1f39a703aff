package store

import (
	"cmp"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/wsxd/wsxd/internal/lazy"
)

var (
	// A lone number of seven digits or more may be a commit.
	versionForm = lazy.Regexp(`^[vV]?(\d+(?:\.\d+)+|\d{1,6})(-[\w.-]+)?(\+.*)?$`)
	// Other suffixes, such as a commit or a platform, do not say that a build came before its release.
	prerelease = lazy.Regexp(`^-(alpha|beta|dev|pre|preview|rc)[.-]?(\d*)$`)
)

// compareVersions orders two builds, if both read as versions of one kind. Two that differ only
// in a suffix without order are not known to be in any; v1.10 and 1.10.0 are known to be one.
func compareVersions(a, b string) (order int, known bool) {
	x, y := versionForm.Get().FindStringSubmatch(a), versionForm.Get().FindStringSubmatch(b)
	if x == nil || y == nil || strings.Contains(x[1], ".") != strings.Contains(y[1], ".") {
		return 0, false
	}
	for left, right := x[1], y[1]; order == 0 && left+right != ""; {
		var l, r string
		l, left, _ = strings.Cut(left, ".")
		r, right, _ = strings.Cut(right, ".")
		l, r = strings.TrimLeft(l, "0"), strings.TrimLeft(r, "0")
		order = cmp.Or(cmp.Compare(len(l), len(r)), cmp.Compare(l, r))
	}
	if l, r := stage(x[2]), stage(y[2]); order == 0 && semver.IsValid(l) && semver.IsValid(r) {
		order = semver.Compare(l, r)
		return order, order != 0 || x[3] == y[3]
	}
	return order, order != 0
}

// stage turns a version's suffix into a semantic version, or nothing if it has no order.
func stage(suffix string) string {
	if suffix == "" {
		return "v0.0.0"
	}
	if parts := prerelease.Get().FindStringSubmatch(strings.ToLower(suffix)); parts != nil {
		return "v0.0.0-" + parts[1] + "." + cmp.Or(strings.TrimLeft(parts[2], "0"), "0")
	}
	return ""
}
