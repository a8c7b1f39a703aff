package main

import "errors"

type compareCmd struct{}

func (*compareCmd) Run() error { return errors.New("this command is not built yet") }
