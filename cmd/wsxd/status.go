package main

import "errors"

type statusCmd struct{}

func (*statusCmd) Run() error { return errors.New("this command is not built yet") }
