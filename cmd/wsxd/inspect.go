package main

import "errors"

type inspectCmd struct{}

func (*inspectCmd) Run() error { return errors.New("this command is not built yet") }
