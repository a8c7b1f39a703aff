package main

import "errors"

type sampleGameCmd struct{}

func (*sampleGameCmd) Run() error { return errors.New("this command is not built yet") }
