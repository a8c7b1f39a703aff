package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// splitCommand makes words of a command as a POSIX shell would, with its quotes, ~ and variables. It runs nothing.
func splitCommand(command string) (words []string, err error) {
	if words, err = shellWords(command); err != nil {
		return nil, fmt.Errorf("%w; no shell runs this command, so give a program and its arguments, or name a script", err)
	}
	if len(words) == 0 || words[0] == "" {
		return nil, errors.New("it names no program")
	}
	if name, _, assigns := strings.Cut(words[0], "="); assigns && !strings.ContainsAny(name, `/\`) {
		return nil, fmt.Errorf("no shell runs this command, so %s is not set; begin it with env", name)
	}
	return words, nil
}

// escapeBraces keeps the library from expanding {a,b}, which POSIX does not.
var escapeBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `{`, `\{`)

func shellWords(command string) ([]string, error) {
	var words []*syntax.Word
	for word, err := range syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).WordsSeq(strings.NewReader(command)) {
		if err != nil {
			return nil, err
		}
		for _, part := range word.Parts {
			if literal, ok := part.(*syntax.Lit); ok {
				literal.Value = escapeBraces.Replace(literal.Value)
			}
		}
		words = append(words, word)
	}
	return expand.Fields(&expand.Config{Env: expand.ListEnviron(os.Environ()...), NoUnset: true}, words...)
}
