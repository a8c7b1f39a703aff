package redact

import (
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/wsxd/wsxd/internal/lazy"
)

// leftOut is no placeholder, since that would match the arguments after it too.
const leftOut = "…"

var (
	flagPattern   = lazy.Regexp(`^(?:--?|\+|/)([A-Za-z][\w.-]*)(?:[=:](?s:(.*)))?$`)
	settingName   = lazy.Regexp(`^([A-Za-z][\w.-]*)=(?s:(.*))$`)
	secretFlag    = lazy.Regexp(`(?i)pass|pwd|token|secret|auth|ticket|cred|cookie|session|login|jwt|rcon|invite|(key|code|pin|pw)$|^[pkt]$`)
	personalFlag  = lazy.Regexp(`(?i)name|user|nick|player|persona|account|profile|mail|host|server|connect|join|addr|peer|proxy|lobby|room|ur[il]|(id|ip|port|tag)$|^.$`)
	plainValue    = lazy.Regexp(`^[\pL\pN_.,+-]+$`) // a counted repeat of these classes would take megabytes
	plainNumber   = lazy.Regexp(`^[-+]?\d{1,10}(\.\d+)?$`)
	fileName      = lazy.Regexp(`.\.[A-Za-z]\w{0,7}$`)
	generatedText = lazy.Regexp(`[[:alnum:]]{16}|[[:xdigit:]-]{32}`)
	localDomain   = lazy.Regexp(`(?i)\.(local|localdomain|lan|home|internal|corp|test|example)$`)
)

// Arguments describes a command line for strangers. Nothing says what a game's arguments mean,
// so it keeps only flags, and values that are plain words, numbers or the names of files. Flags
// that may hold a secret go altogether. r must come from New, and isFile tells a file from a host.
func (r *Redactor) Arguments(args []string, isFile func(string) bool) string {
	var kept []string
	// flag is what the words that follow belong to; a secret's first may itself look like a flag.
	flag, secretDue := "", false
	for _, arg := range args {
		parts := flagPattern.Get().FindStringSubmatch(arg)
		if parts == nil {
			parts = settingName.Get().FindStringSubmatch(arg)
		}
		switch {
		case secretDue:
			secretDue = false
		case parts == nil && !secretFlag.Get().MatchString(flag):
			kept = append(kept, r.argumentValue(flag, arg, isFile))
		case parts == nil:
		case secretFlag.Get().MatchString(parts[1]):
			flag, secretDue = parts[1], parts[2] == ""
		case r.String(parts[1]) != parts[1] || isGenerated(parts[1]) || isHost(parts[1]) && parts[2] == "":
			flag, kept = "name", append(kept, leftOut)
		case parts[2] == "":
			flag, kept = parts[1], append(kept, arg)
		default:
			flag, kept = "", append(kept, strings.TrimSuffix(arg, parts[2])+r.argumentValue(parts[1], parts[2], isFile))
		}
	}
	if len(kept) == 0 {
		return "(none)"
	}
	return strings.Join(kept, " ")
}

func (r *Redactor) argumentValue(flag, value string, isFile func(string) bool) string {
	base := value[strings.LastIndexAny(value, `/\`)+1:]
	switch count, err := strconv.Atoi(value); {
	case err == nil && count >= 0 && count < 100:
		return value
	case personalFlag.Get().MatchString(flag) || strings.Contains(value, "://") || r.String(base) != base:
	case plainNumber.Get().MatchString(value):
		return value
	case len(base) > 64 || !plainValue.Get().MatchString(base) || isGenerated(base) || isHost(base) && !isFile(value):
	// A folder may be named after anybody, and so may a word that follows no flag.
	case fileName.Get().MatchString(base) || flag != "" && base == value:
		return base
	}
	return leftOut
}

func isGenerated(text string) bool {
	return strings.ContainsAny(generatedText.Get().FindString(text), "0123456789")
}

func isHost(text string) bool {
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		part = strings.TrimSuffix(part, ".")
		_, err := netip.ParseAddr(part)
		at := strings.LastIndexByte(part, '.')
		if _, public := publicsuffix.PublicSuffix(part[at+1:]); err == nil || at > 0 && public || localDomain.Get().MatchString(part) {
			return true
		}
	}
	return false
}
