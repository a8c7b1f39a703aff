//go:build unix

package userdir

func mayBeOpen(error) bool { return false }
