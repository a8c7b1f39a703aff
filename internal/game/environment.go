package game

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/version"
)

const (
	// BuildKey is the environment's key for the game's declared build.
	BuildKey = "build"
	// ArgsKey is that for the game's arguments.
	ArgsKey = "args"
	// SetupKey is that for the match's setup.
	SetupKey = "setup"
	// GameEnvPrefix starts the keys of the game's own values.
	GameEnvPrefix = "env."
	// maxEnvironmentValue keeps one long value from crowding out the rest.
	maxEnvironmentValue = 4096
)

// Environment describes one side of a match: the machine's facts, and what the game declared.
func Environment(machine map[string]string, hello *gamesock.Hello, begin *gamesock.Begin) map[string]string {
	environment := maps.Clone(machine)
	environment["wsxd"] = version.Number
	environment[BuildKey] = hello.Build
	environment["content"] = begin.Content
	environment["mods"] = describeMods(begin.ModList)
	environment[SetupKey] = describeSetup(begin.Setup)
	for key, value := range hello.Env {
		environment[GameEnvPrefix+key] = value
	}
	maps.DeleteFunc(environment, func(_, value string) bool { return value == "" })
	for key, value := range environment {
		if len(value) > maxEnvironmentValue {
			environment[key] = fmt.Sprintf("(%d bytes, over the limit of %d)", len(value), maxEnvironmentValue)
		}
	}
	return environment
}

// describeMods spells equal lists of mods alike.
func describeMods(list []byte) string {
	if len(list) > maxEnvironmentValue {
		hash, _ := laxjson.HashValue(list) // the socket has checked it
		return fmt.Sprintf("(a long list, hash %016x)", hash)
	}
	return sortedJSON(list)
}

func sortedJSON(document []byte) string {
	text := jsontext.Value(slices.Clone(document))
	if err := text.Compact(jsontext.ReorderRawObjects(true)); err != nil {
		return string(document)
	}
	return string(text)
}
