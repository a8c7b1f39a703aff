package main

import "errors"

type uploadCmd struct{}

func (*uploadCmd) Run() error { return errors.New("this command is not built yet") }
