package integration

import (
	"regexp"
	"strings"
	"testing"
)

// unlistedFlags are the aliases and hidden flags, which no help shows.
var unlistedFlags = []string{"hub --turn-listen=off", "hub --relay-private", "export --output=x", "upload --token=x", "upload --upload=x"}

var (
	flagInHelp     = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)(=?)(.*)$`)
	variableInHelp = regexp.MustCompile(`\$WSXD_\w+`)
	commandInHelp  = regexp.MustCompile(`(?m)^  ([a-z][\w-]*(?: [a-z][\w-]*)*)  `)
)

func TestReleasedFlagsStay(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		flags := func(e edition) promises {
			found := promises{}
			found.addFlags(t, e, "")
			for _, line := range unlistedFlags {
				e.run(t, 0, strings.Fields(line+" --help")...)
			}
			return found
		}
		released := flags(old)
		mustKeep(t, promises{"hub tester has --url=": true, "export has -o for --out": true, "run reads $WSXD_JOIN for --join": true}, released)
		mustKeep(t, released, flags(present))
	})
}

// addFlags adds what the help says of a command and of those beneath it. A flag that takes a value ends in "=".
func (p promises) addFlags(t *testing.T, e edition, command string) {
	flags, commands, _ := strings.Cut(e.run(t, 0, strings.Fields(command+" --help")...), "\nCommands:\n")
	for _, match := range flagInHelp.FindAllStringSubmatch(flags, -1) {
		short, long, takesValue, help := match[1], match[2], match[3], match[4]
		if p.add("%s has %s%s", command, long, takesValue); short != "" {
			p.add("%s has %s for %s", command, short, long)
		}
		for _, variable := range variableInHelp.FindAllString(help, -1) {
			p.add("%s reads %s for %s", command, variable, long)
		}
	}
	for _, match := range commandInHelp.FindAllStringSubmatch(commands, -1) {
		p.addFlags(t, e, match[1])
	}
}
