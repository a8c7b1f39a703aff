package main

import "errors"

type soakCmd struct{}

func (*soakCmd) Run() error { return errors.New("this command is not built yet") }
