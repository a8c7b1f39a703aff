package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/analysis/words"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/redact"
)

// Setting is a value of the environment in which a disagreeing member differs from us.
type Setting struct {
	Key    string `json:"key"`
	Ours   string `json:"ours"`
	Theirs string `json:"theirs"`
	Peer   string `json:"peer"`
	// Harmless means that two machines with these values have the same state.
	Harmless bool `json:"harmless,omitempty"`
	// Outvoted means that the majority all have one value, and the machines that they outvoted another.
	Outvoted bool `json:"outvoted,omitempty"`

	// varies means that machines with one state differ in this key, if not by these values.
	varies bool
	topic  topic
	// option is the name of the argument that is taken for a rule of the game.
	option string
}

// topic is what a setting could bear on.
type topic int

const (
	unrelated topic = iota
	// sharedSetup must be equal on all machines, and maybeSetup perhaps.
	sharedSetup
	maybeSetup
	toolchain
	processor
	language
	timeZone
	// preference is any other value that the game declared.
	preference
)

type settings []Setting

// about returns a few of the settings that could matter.
func (all settings) about(topics ...topic) (found []Setting) {
	const most = 4
	for _, s := range all {
		if slices.Contains(topics, s.topic) && !s.Harmless && len(found) < most {
			found = append(found, s)
		}
	}
	return found
}

func (all settings) outvoted(topics ...topic) []Setting {
	return slices.DeleteFunc(slices.Clone(all), func(s Setting) bool { return !s.Outvoted }).about(topics...)
}

// worthNaming are those that a lead about something else should mention: what only
// the outvoted have in one of the topics, or else what differs between two machines.
func (all settings) worthNaming(topics ...topic) []Setting {
	if found := all.outvoted(topics...); found != nil {
		return found
	}
	return slices.DeleteFunc(slices.Clone(all), func(s Setting) bool { return s.varies }).about(preference, toolchain)
}

// member is one machine's part in the comparison of environments.
type member struct {
	token       string
	environment map[string]string
	// state is equal for machines that agree. It is empty if nothing is known of that.
	state string
	role  string
}

func membersOf(r *Report) []member {
	role, _ := Roles(r)
	members := []member{{r.Self, r.Environment, Ours, role}}
	for _, peer := range r.Peers {
		m := member{peer.Peer, peer.Environment, "", RoleOf(r, peer.Engine, peer.Mods)}
		switch {
		case len(peer.Environment) == 0:
			continue
		case peer.Differs:
			m.state = cmp.Or(peer.Detail, Theirs+peer.Peer)
		case peer.Engine != nil:
			m.state = Ours
		default:
			continue
		}
		members = append(members, m)
	}
	return members
}

// differingSettings lists each differing value once, the build first.
func differingSettings(r *Report, otherKeys bool) (found settings) {
	if len(r.Environment) == 0 {
		return nil
	}
	members := membersOf(r)
	var environments []map[string]string
	for _, m := range members {
		environments = append(environments, m.environment)
	}
	keys := EnvironmentKeys(environments...)
	for _, key := range keys[:min(len(keys), 2*MaxEnvironmentKeys)] {
		ours, listed := r.Environment[key], map[string]bool{}
		for _, m := range members {
			theirs := m.environment[key]
			if m.state == Ours || listed[theirs] || redact.MayBeEqual(ours, theirs, !otherKeys) || !BothShare(key, r.Environment, m.environment) || strings.Contains(key, "%") {
				continue
			}
			listed[theirs] = true
			s := Setting{Key: key, Ours: ours, Theirs: theirs, Peer: m.token}
			s.weigh(members, m)
			if s.classify(otherKeys); key == "build" && s.topic == sharedSetup && AgainstReference(r) {
				continue // it is meant to be another build, so that is no cause
			}
			found = append(found, s)
		}
	}
	// A plain peer sends no environment, but its HELLO has the start of its content hash.
	ours := r.Environment["content"]
	for _, peer := range r.Peers {
		if peer.Differs && len(peer.Environment) == 0 && ours != "" && !strings.HasPrefix(ours, peer.Content) && !redact.HasPlaceholder(ours) {
			found = append(found, Setting{Key: "content", Ours: ours, Theirs: peer.Content, Peer: peer.Peer, topic: sharedSetup})
		}
	}
	return found
}

// weigh holds a setting against all machines, of which from is the one that has s.Theirs.
func (s *Setting) weigh(members []member, from member) {
	ofState, byRole := map[string]string{}, map[string][]string{}
	for _, m := range members {
		value := m.environment[s.Key]
		s.Harmless = s.Harmless || m.state == Ours && value == s.Theirs || m.state == from.state && value == s.Ours
		if other, seen := ofState[m.state]; seen && other != value {
			s.varies = true
		}
		ofState[m.state], byRole[m.role] = value, append(byRole[m.role], value)
	}
	majority, suspects := byRole[RoleMajority], byRole[RoleSuspect]
	s.Outvoted = !s.varies && len(majority) > 1 && len(suspects) > 0 && !slices.Contains(suspects, majority[0])
}

func (s *Setting) classify(otherKeys bool) {
	name, isGames := strings.CutPrefix(s.Key, "env.")
	switch {
	case s.Key == "build" && withoutPlatform(s.Ours) == withoutPlatform(s.Theirs):
		s.topic = toolchain
	case s.Key == "build" || s.Key == "content" || s.Key == "mods" || strings.HasPrefix(s.Key, "file."):
		s.topic = sharedSetup
	case s.Key == "setup":
		s.topic = s.narrowSetup(otherKeys)
	case argumentWords.In(name):
		s.topic = s.narrowArguments()
	case localeWords.In(name):
		s.topic = language
	case processorWords.In(name):
		s.topic = processor
	case s.Key == "timezone" || name == "tz":
		s.topic = timeZone
	case name == "os" && systemOf(s.Ours) == systemOf(s.Theirs): // another version of one system
	case toolchainWords.In(name) || isGames && namesPlatform(s.Ours) && namesPlatform(s.Theirs):
		s.topic = toolchain
	case isGames && !s.varies && !identityWords.In(name):
		s.topic = preference
	}
}

func systemOf(name string) string {
	for word := range words.Of(name) {
		return word
	}
	return name
}

var namePart = lazy.Regexp(`[A-Za-z]+(\+\+)?[0-9]*(_64|cpp)?`)

func namesPlatform(value string) bool { return withoutPlatform(value) != withoutSeparators(value) }

// withoutPlatform leaves of a build's name what says which source it was made from.
func withoutPlatform(build string) string {
	return withoutSeparators(namePart.Get().ReplaceAllStringFunc(build, func(part string) string {
		if slices.Contains(platformNames, strings.ToLower(part)) || platformNames.In(part) {
			return ""
		}
		return part
	}))
}

func withoutSeparators(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" -_+()[],/.", r) }), ".")
}

var optionStart = lazy.Regexp(`(^|\s+)['"]?[-+]+[A-Za-z]`)

// optionsOf splits a command line before each option, so that an option keeps its values.
func optionsOf(line string) (options []string) {
	const most = 256
	from := 0
	for _, at := range append(optionStart.Get().FindAllStringIndex(line, most), []int{len(line)}) {
		if option := strings.TrimSpace(line[from:at[0]]); option != "" {
			options = append(options, option)
		}
		from = at[0]
	}
	return options
}

// narrowArguments keeps the options that only one side has, and that could reach the simulation.
func (s *Setting) narrowArguments() topic {
	ours, theirs := optionsOf(s.Ours), optionsOf(s.Theirs)
	only := func(these, those []string) []string {
		return slices.DeleteFunc(slices.Clone(these), func(option string) bool {
			name := optionName(option)
			mayBeEqual := redact.HasPlaceholder(option) && slices.ContainsFunc(those, func(other string) bool { return optionName(other) == name })
			return slices.Contains(those, option) || mayBeEqual || !namesRule(option) && presentationWords.Within(name)
		})
	}
	ours, theirs = only(ours, theirs), only(theirs, ours)
	all := slices.Concat(ours, theirs)
	if len(all) == 0 {
		return unrelated
	}
	about := maybeSetup
	isNoRule := func(option string) bool { return !namesRule(option) }
	if rules := slices.DeleteFunc(all, isNoRule); len(rules) > 0 {
		about, ours, theirs = sharedSetup, slices.DeleteFunc(ours, isNoRule), slices.DeleteFunc(theirs, isNoRule)
		s.option = slices.Min(mapped(rules, optionName))
	}
	s.Ours, s.Theirs = strings.Join(ours, " "), strings.Join(theirs, " ")
	return about
}

func optionName(option string) string {
	name, _, _ := strings.Cut(strings.ReplaceAll(option, "=", " "), " ")
	return name
}

// namesRule takes -gameversion and --server-tickrate, but not --scroll-speed.
func namesRule(option string) bool {
	name := strings.Join(slices.Collect(words.Of(optionName(option))), "")
	for _, prefix := range rulePrefixes {
		name = strings.TrimPrefix(name, prefix)
	}
	return slices.Contains(ruleWords, name)
}

// narrowSetup keeps the first member of the match's setup that differs, unless it says which player this is.
func (s *Setting) narrowSetup(otherKeys bool) topic {
	result, err := diff.Compare([]byte(s.Ours), []byte(s.Theirs), diff.Options{OtherKeys: otherKeys})
	if s.varies {
		return unrelated
	} else if err != nil {
		return maybeSetup // only its hash was shared
	}
	for _, change := range result.Changes {
		if name := lastName(change.Pattern); !presentationWords.In(name) && !identityWords.In(name) {
			s.Key, s.Ours, s.Theirs = "setup."+change.Path, change.Ours, change.Theirs
			return sharedSetup
		}
	}
	return unrelated
}

// alike reports whether the builds and platforms are known, and equal on the machines that disagree.
func (all settings) alike(r *Report) bool {
	return r.Environment["build"] != "" && len(PeerOf(r).Environment) > 0 &&
		!slices.ContainsFunc(all, func(s Setting) bool {
			return !s.Harmless && (s.topic == toolchain || s.topic == processor || s.Key == "build")
		})
}
