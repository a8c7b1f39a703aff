package main

import "errors"

type hubCmd struct{}

func (*hubCmd) Run() error { return errors.New("this command is not built yet") }
