package main

import "errors"

type exportCmd struct{}

func (*exportCmd) Run() error { return errors.New("this command is not built yet") }
