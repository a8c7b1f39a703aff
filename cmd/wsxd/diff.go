package main

import "errors"

type diffCmd struct{}

func (*diffCmd) Run() error { return errors.New("this command is not built yet") }
