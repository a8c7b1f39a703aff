package main

import "errors"

type runCmd struct{}

func (*runCmd) Run() error { return errors.New("this command is not built yet") }
