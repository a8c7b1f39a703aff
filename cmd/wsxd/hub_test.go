package main

import "testing"

func TestByteSize(t *testing.T) {
	const refused = -1
	for text, want := range map[string]byteSize{
		"0": 0, "100000": 100_000, " 1.5 gb": 1_500_000_000, "20GiB": 20 << 30, "20B": 20,
		"20": 20, "4096": 4096, "1.5": refused, "1,5GB": refused, "-1GB": refused, "lots": refused, "15EiB": refused,
	} {
		got := byteSize(refused)
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
}

func TestPortRange(t *testing.T) {
	for text, want := range map[string]portRange{"5000 - 5010": {5000, 5010}, "7-7": {7, 7}, "9-1": {}, "0-9": {}, "5000": {}, "1-70000": {}} {
		var got portRange
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == portRange{}) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}
