package main

import "errors"

type replayCmd struct{}

func (*replayCmd) Run() error { return errors.New("this command is not built yet") }
