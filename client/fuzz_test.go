package client

import (
	"strings"
	"testing"
)

func FuzzParseEvent(f *testing.F) {
	f.Add(`{"type":"packet","peer":"1","data":"00"}`)
	f.Add(`{"type":"input","tick":1,"input":"00"}`)
	f.Add(`{"type":"load","tick":1,"data":"AA=="}`)
	f.Fuzz(func(t *testing.T, line string) {
		if event, ok := parseEvent([]byte(line)); ok && (event.Kind == 0 || event.Kind != eventLoad && string(event.Line) != line) {
			t.Errorf("got %+v", event)
		}
	})
}

func FuzzAddressFile(f *testing.F) {
	f.Add("format=1\nsocket=tcp:127.0.0.1:1\ntoken=t\n")
	f.Add("socket=tcp:[::1]:1")
	f.Fuzz(func(t *testing.T, text string) {
		address, _, _ := parseAddressFile(text)
		network, target, err := parseAddress(address)
		if err == nil && network != "unix" && !strings.Contains(target, "127.") && !strings.HasPrefix(target, "[::1") {
			t.Errorf("%q is not loopback", target)
		}
	})
}
